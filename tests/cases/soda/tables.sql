CREATE TABLE orders (id INTEGER, quantity INTEGER, status VARCHAR, country VARCHAR, day DATE);
INSERT INTO orders VALUES
  (1, 1, 'a', 'NO', '2024-03-08'), (2, 1, 'a', 'NO', '2024-03-09'), (3, 2, 'NA', 'SE', NULL),
  (4, 2, 'NA', 'DK', NULL), (5, NULL, NULL, 'DK', NULL), (6, NULL, NULL, NULL, NULL),
  (7, 9, 'xbx', NULL, NULL), (8, NULL, 'a', NULL, NULL), (9, 50, 'late', 'FI', NULL);
CREATE TABLE countries (code VARCHAR);
INSERT INTO countries VALUES ('NO'), ('SE'), (NULL);
