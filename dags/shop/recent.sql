-- Six weeks of orders, up to today. Load load.sql first. Weekdays bring about 40 orders, and weekends about 25.
INSERT INTO shop.core.orders
WITH RECURSIVE days (ago) AS (SELECT 0 UNION ALL SELECT ago + 1 FROM days WHERE ago < 41),
numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 44),
orders AS (SELECT ago, n, DATEADD(day, -ago, TO_DATE(SYSDATE())) AS day FROM days CROSS JOIN numbers)
SELECT
  10000 - ago * 100 + n,
  1 + MOD(n + ago, 4),
  5 + MOD(n * 37 + ago * 11, 200) / 2,
  CASE WHEN MOD(n, 19) = 18 THEN 'VOID' WHEN ago < 2 THEN 'OPEN' ELSE 'SENT' END,
  day,
  CASE WHEN MOD(n, 19) < 18 AND ago >= 2 THEN DATEADD(day, 1 + MOD(n, 2), day) END,
  DATEADD(day, -ago, CURRENT_TIMESTAMP())
FROM orders
WHERE n < CASE WHEN DAYOFWEEKISO(day) > 5 THEN 23 ELSE 38 END + MOD(ago * 3, 5);
