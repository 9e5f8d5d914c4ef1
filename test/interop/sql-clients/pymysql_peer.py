"""PyMySQL, which turns autocommit off unless the argument is "autocommit". peer.ts describes the commands."""

import sys
from os import environ

import pymysql

connection = pymysql.connect(
    host=environ["DB_HOST"],
    port=int(environ["DB_PORT"]),
    database=environ["DB_NAME"],
    user=environ["DB_USER"],
    password=environ["DB_PASSWORD"],
    autocommit="autocommit" in sys.argv,
)
has_begun = False


def run(sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values or None)
        return cursor.description, cursor.fetchall()


def obey(verb, item_id, text):
    global has_begun
    if verb == "run":
        return run(text)
    if verb == "begin":
        has_begun = True
        # With autocommit off, the next statement begins a transaction.
        return connection.begin() if connection.get_autocommit() else None
    if verb == "rollback":
        has_begun = False
        return connection.rollback()

    is_read_committed = verb in ("committed", "undone")
    if is_read_committed:
        run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    if verb not in ("read", "rename"):
        connection.begin()
    if verb in ("rename", "undone"):
        run("UPDATE item SET name = %s WHERE id = %s", text, item_id)
    rows = None if verb == "rename" else run("SELECT * FROM item WHERE id = %s", item_id)
    if verb == "undone":
        connection.rollback()
    elif not has_begun:
        connection.commit()
    if is_read_committed:
        run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    return rows


for line in sys.stdin:
    serial, verb, item_id, text = line.rstrip("\n").split(" ", 3)
    print(f"{serial}={obey(verb, int(item_id), text)!a}", flush=True)
