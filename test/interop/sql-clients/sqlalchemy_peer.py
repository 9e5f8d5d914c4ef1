"""SQLAlchemy's ORM on mysqlclient, its default driver. peer.ts describes the commands."""

import sys
from os import environ

import sqlalchemy
from sqlalchemy.orm import Session, declarative_base

engine = sqlalchemy.create_engine("mysql://{DB_USER}:{DB_PASSWORD}@{DB_HOST}:{DB_PORT}/{DB_NAME}".format(**environ))
session = Session(engine)
has_begun = False


class Item(declarative_base()):
    __table__ = sqlalchemy.Table("item", sqlalchemy.MetaData(), autoload_with=engine)


def read(item_id):
    # Otherwise, in a transaction, the session answers from its own memory.
    item = session.get(Item, item_id, populate_existing=True)
    return item and {column.name: getattr(item, column.name) for column in Item.__table__.columns}


def obey(verb, item_id, text):
    if verb in ("begin", "rollback"):
        # The session begins a transaction by itself, and closing it rolls back.
        return None
    if verb in ("committed", "undone"):
        session.connection(execution_options={"isolation_level": "READ COMMITTED"})
    if verb == "run":
        session.connection().exec_driver_sql(text)
        return None
    if verb in ("rename", "undone"):
        session.get(Item, item_id).name = text
        session.flush()
    if verb != "rename":
        return read(item_id)
    return None if has_begun else session.commit()


for line in sys.stdin:
    serial, verb, item_id, text = line.rstrip("\n").split(" ", 3)
    if verb in ("begin", "rollback"):
        has_begun = verb == "begin"
    reply = obey(verb, int(item_id), text)
    if not has_begun:
        session.close()
    print(f"{serial}={reply!a}", flush=True)
