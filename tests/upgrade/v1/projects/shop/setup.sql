CREATE DATABASE shop;
CREATE SCHEMA shop.core;
CREATE SCHEMA shop."Odd Names";
CREATE TABLE shop.core.orders (id NUMBER(38,0), customer NUMBER(38,0), amount NUMBER(10,2), status VARCHAR, country VARCHAR, note VARCHAR, code VARCHAR, qty VARCHAR, payload VARCHAR, paid BOOLEAN, due DATE);
INSERT INTO shop.core.orders VALUES
  (1, 10, 10.50, 'open', 'NO', 'O''Neill', 'A-100', '3', '{"a": 1}', TRUE, '2024-01-31'),
  (2, 10, 0.00, 'open', 'SE', '50% off', 'A-101', '4.5', '[1, 2]', TRUE, '2024-02-29'),
  (3, 11, -4.25, 'void', 'NO', '500 off', 'B-7', 'three', '{"a": ', FALSE, '2024-03-01'),
  (4, 12, NULL, 'sent', 'DK', '', 'A-102x', '-2', NULL, NULL, NULL),
  (5, NULL, 99.99, 'sent', NULL, '   ', NULL, NULL, '17', TRUE, '2999-01-01'),
  (6, 99, 10.50, 'status', 'NO', ' padded ', 'A-103', '12 kg', 'not json', TRUE, '2024-03-02'),
  (7, 11, 250.00, 'sent', 'SE', 'costs $$5', 'A-104', '0', '"text"', FALSE, '2024-03-03'),
  (7, 11, NULL, NULL, 'SE', 'C:\\temp\\new', 'A-104', '8', '{}', TRUE, '2024-03-03'),
  (9, 12, 0.01, 'Sent', 'NO', 'mIxEd', 'a-105', '9', '[]', TRUE, '2024-03-04'),
  (10, 10, 31.00, 'sent', 'FI', 'Ærø 東京', 'A-106', '10', NULL, TRUE, '2024-03-05');
CREATE TABLE shop.core.no_orders (id NUMBER(38,0), customer NUMBER(38,0), amount NUMBER(10,2), status VARCHAR, country VARCHAR, note VARCHAR, code VARCHAR, qty VARCHAR, payload VARCHAR, paid BOOLEAN, due DATE);
CREATE TABLE shop.core.customers (id NUMBER(38,0));
INSERT INTO shop.core.customers VALUES
  (10),
  (11),
  (12),
  (NULL);
CREATE TABLE shop."Odd Names"."order" ("select" NUMBER(38,0), "Unit Price" FLOAT);
INSERT INTO shop."Odd Names"."order" VALUES
  (1, 0.1),
  (NULL, 0.2),
  (3, -0.5);
CREATE TABLE shop.core.ledger (ref NUMBER(38,0));
INSERT INTO shop.core.ledger VALUES
  (9007199254740993),
  (9007199254740992);
CREATE TABLE shop.core.readings (level NUMBER(38,0));
INSERT INTO shop.core.readings SELECT 99 + ROW_NUMBER() OVER (ORDER BY SEQ4()) FROM TABLE(GENERATOR(ROWCOUNT => 100));
INSERT INTO shop.core.readings VALUES
  (290),
  (400),
  (900),
  (-600),
  (NULL);
CREATE TABLE shop.core.clicks AS SELECT NULLIF(ROW_NUMBER() OVER (ORDER BY SEQ4()), 7) AS id
  FROM TABLE(GENERATOR(ROWCOUNT => 3000));
CREATE VIEW shop.core.sent_orders AS SELECT id, amount FROM shop.core.orders WHERE status = 'sent';
CREATE TABLE shop.core.loads (id NUMBER(38,0), status VARCHAR, loaded_at TIMESTAMP_NTZ, loaded_on DATE);
INSERT INTO shop.core.loads VALUES (1, 'done', '2026-01-05 02:00', '2026-01-05'), (2, NULL, '2026-01-04 02:00', '2026-01-04');
CREATE TABLE shop.core.returns (id NUMBER(38,0));
CREATE TABLE shop.core.refunds (id NUMBER(38,0));
CREATE DATA METRIC FUNCTION shop.core.odd_ids(t TABLE(id NUMBER(38,0))) RETURNS NUMBER AS 'SELECT COUNT_IF(id % 2 = 1) FROM t';
