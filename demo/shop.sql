CREATE DATABASE shop;
USE shop;

CREATE TABLE tb_shop (
  id      BIGINT UNSIGNED PRIMARY KEY AUTO_INCREMENT,
  name    VARCHAR(128) NOT NULL,
  type_id BIGINT UNSIGNED NOT NULL,
  score   INT NOT NULL,
  KEY (type_id)
);
INSERT INTO tb_shop VALUES (1, 'Noodle House', 1, 37), (2, '老街茶馆', 1, 46), (3, 'Star Karaoke', 2, 41);

CREATE TABLE tb_user (
  id   BIGINT UNSIGNED PRIMARY KEY AUTO_INCREMENT,
  name VARCHAR(64) NOT NULL
);
INSERT INTO tb_user VALUES (1, 'Ada');

-- cachetail never writes: it reads the tables, their views and their triggers, and follows the binlog.
CREATE USER cachetail IDENTIFIED BY 'demo';
GRANT SELECT, SHOW VIEW, TRIGGER ON shop.* TO cachetail;
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cachetail;

-- An application's account, for the MySQL listener.
CREATE USER app IDENTIFIED BY 'demo';
GRANT SELECT, INSERT, UPDATE, DELETE ON shop.* TO app;
