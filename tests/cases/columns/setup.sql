CREATE DATABASE yard;
CREATE SCHEMA yard.raw;

CREATE TABLE yard.raw.parcels (
  id BIGINT, depot VARCHAR, lane BIGINT, sent DATE, arrived DATE, scanned VARCHAR, scanned_ms NUMBER(18,0), label VARCHAR);
INSERT INTO yard.raw.parcels VALUES
  (1, 'north', 1, '2026-02-20', '2026-02-22', '2026-03-01T10:30:00+01:00', 1772357400000, '{"to": {"town": "Bergen"}, "kg": 1.5}'),
  (2, 'north', 2, '2026-02-27', '2026-02-26', '2026-02-28 23:00', 1772319600000, '{"to": {"town": null}, "kg": "2"}'),
  (3, 'south', 1, '2026-02-28', NULL, '2026-02-28', 1772236800000, '{"kg": "heavy"}'),
  (4, 'south', 2, '2026-02-28', '2026-03-01', NULL, NULL, NULL),
  (5, NULL, 9, '2026-03-01', '2026-03-01', '2026-02-25T00:00:00Z', 1771977600000, '{"to": {"town": "Oslo"}}');

CREATE TABLE yard.raw.lanes (depot VARCHAR, lane BIGINT, opened VARCHAR);
INSERT INTO yard.raw.lanes VALUES
  ('north', 1, '2026-02-28'), ('north', 1, '2026-02-28'), ('south', 2, '28/02/2026'), (NULL, 2, NULL);
