CREATE DATABASE sales_eu;
CREATE SCHEMA sales_eu.core;
CREATE SCHEMA sales_eu.mart;
CREATE TABLE sales_eu.core.orders (id NUMBER(38,0), amount NUMBER(10,2), region VARCHAR);
INSERT INTO sales_eu.core.orders VALUES (1, 10.25, 'north'), (2, NULL, 'south');
CREATE TABLE sales_eu.core.events (id NUMBER(38,0), loaded_at TIMESTAMP_NTZ);
INSERT INTO sales_eu.core.events VALUES (1, '2026-01-05 03:00');
