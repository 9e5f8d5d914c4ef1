-- A key-value store. A read asks for one of two million fields, all equally likely, so that few reads repeat.

local RECORDS, FIELDS = 100000, 20

local function get()
  query("SELECT field%d FROM record WHERE id = %d", uniform(FIELDS), uniform(RECORDS))
end

local function getMany()
  query("SELECT id, field1 FROM record WHERE id IN (%d, %d, %d)", uniform(RECORDS), uniform(RECORDS), uniform(RECORDS))
end

local function scan()
  query("SELECT id, field1 FROM record WHERE id >= %d ORDER BY id LIMIT %d", uniform(RECORDS), uniform(20))
end

local function put()
  query("UPDATE record SET field%d = %d WHERE id = %d", uniform(FIELDS), uniform(1e9), uniform(RECORDS))
end

local columns, values = {}, {}
for field = 1, FIELDS do
  columns[field], values[field] = ("field%d INT"):format(field), "n * " .. field
end

return {
  tables = {
    ("CREATE TABLE record (id INT PRIMARY KEY, %s)"):format(table.concat(columns, ", ")),
    fill("record", RECORDS, "n", unpack(values)),
  },
  reads = { { 80, get }, { 15, getMany }, { 5, scan } },
  writes = { { 1, put } },
}
