CREATE TABLE customers (id INTEGER, email VARCHAR, country VARCHAR, "Nick Name" VARCHAR, active BOOLEAN);
INSERT INTO customers VALUES
  (1, 'one@example.com', 'NO', 'Al', TRUE), (2, 'two@example', 'SE', 'Al', FALSE), (3, NULL, 'SE', NULL, TRUE),
  (4, '', 'DK', 'Bo', NULL), (5, '  ', NULL, 'O''Neil', TRUE), (NULL, 'six@example.org', 'no', 'Cy', TRUE);

CREATE TABLE orders (
  id INTEGER, customer_id INTEGER, line INTEGER, amount DECIMAL(10,2), weight DOUBLE PRECISION, status VARCHAR,
  code VARCHAR, ordered_on DATE, shipped_on DATE, note VARCHAR
);
INSERT INTO orders VALUES
  (1, 1, 1, 10.50, 0.5, 'open', 'A-1', '2024-03-01', NULL, NULL),
  (2, 1, 1, 0.00, 1.5, 'sent', 'A-22', '2024-03-01', '2024-03-01', NULL),
  (3, 2, 2, -4.00, 2.0, 'void', 'B-3', '2024-03-02', '2024-03-01', NULL),
  (3, 9, NULL, 250.00, NULL, 'lost', 'a-4', '2024-03-02', '2024-03-05', NULL),
  (3, 9, NULL, 100.00, 8.0, 'lost', 'xA-5x', '2024-03-03', '2024-03-04', NULL),
  (6, NULL, NULL, NULL, 3.0, NULL, NULL, '2024-03-03', NULL, NULL),
  (NULL, NULL, NULL, 42.00, 3.0, 'Open', 'A-1', '2024-03-04', '2024-03-06', NULL),
  (NULL, 8, 1, 7.25, 1.0, 'sent', 'A-88', '2024-03-09', '2024-03-10', NULL),
  (9, 3, 2, 100.00, 4.0, 'sent', 'A-9', '2024-03-09', '2024-03-11', NULL),
  (9, 4, 3, 19.90, 0.0, 'open', 'A-10', NULL, NULL, NULL);

CREATE TABLE returns (id INTEGER, amount DECIMAL(10,2), reason VARCHAR);
