CREATE TABLE dq_history (format_version bigint, owner_id character varying, kind character varying, entry_key character varying, assertion_id character varying, entity character varying, reader character varying, series character varying, source_id character varying, status character varying, value_text character varying, baseline_text character varying, at_micros bigint, recorded_micros bigint, detail character varying);
CREATE INDEX dq_history_key ON public.dq_history USING btree (owner_id, kind, entry_key);
CREATE INDEX dq_history_series ON public.dq_history USING btree (series, at_micros);
CREATE INDEX dq_history_source ON public.dq_history USING btree (source_id, at_micros);
