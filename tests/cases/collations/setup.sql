CREATE DATABASE post;
CREATE SCHEMA post.raw;
CREATE TABLE post.raw.towns (name VARCHAR(10) COLLATE 'en-ci', code VARCHAR COLLATE 'en-pi-rtrim', plain VARCHAR);
INSERT INTO post.raw.towns VALUES ('Oslo', 'a-1', 'oslo'), ('OSLO', '-', 'BERGEN'), ('bErgen', 'a1 ', 'Bodo'), (NULL, ' ', NULL);
CREATE TABLE post.raw.known (plain VARCHAR, german VARCHAR COLLATE 'de');
INSERT INTO post.raw.known VALUES ('oslo', 'oslo');
