CREATE DATABASE shop;
CREATE SCHEMA shop.core;
CREATE TABLE shop.core.orders AS SELECT 1 AS id;
CREATE TABLE shop.core.events (id NUMBER(38,0), loaded_at TIMESTAMP_NTZ);
INSERT INTO shop.core.events VALUES (1, '2026-01-05 03:00');
