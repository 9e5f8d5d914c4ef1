// Go's database/sql with the MySQL driver. peer.ts describes the commands.
// The first argument has the driver's options. With "level" as the second, transactions ask for REPEATABLE READ by name.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	_ "github.com/go-sql-driver/mysql"
)

// A pool or a transaction.
type session interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
}

// The transaction between begin and rollback.
var begun *sql.Tx

func main() {
	address := os.ExpandEnv("${DB_USER}:${DB_PASSWORD}@tcp(${DB_HOST}:${DB_PORT})/${DB_NAME}?")
	pool := must(sql.Open("mysql", address+os.Args[1]))
	pool.SetMaxOpenConns(1)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		words := strings.SplitN(input.Text(), " ", 4)
		fmt.Printf("%s=%s\n", words[0], obey(pool, words[1], must(strconv.Atoi(words[2])), words[3]))
	}
}

func obey(pool *sql.DB, verb string, id int, text string) string {
	var current session = pool
	if begun != nil {
		current = begun
	}
	switch verb {
	case "read":
		return read(current, id)
	case "rename":
		rename(current, id, text)
		return "done"
	case "begin":
		begun = begin(pool, repeatableRead())
		return "done"
	case "rollback":
		err := begun.Rollback()
		begun = nil
		return must("done", err)
	case "run":
		must(pool.Exec(text))
		return "done"
	}
	level := sql.LevelReadCommitted
	if verb == "repeatable" {
		level = repeatableRead()
	}
	transaction := begin(pool, level)
	end := transaction.Commit
	if verb == "undone" {
		rename(transaction, id, text)
		end = transaction.Rollback
	}
	return must(read(transaction, id), end())
}

func repeatableRead() sql.IsolationLevel {
	if slices.Contains(os.Args, "level") {
		return sql.LevelRepeatableRead
	}
	return sql.LevelDefault
}

func begin(pool *sql.DB, level sql.IsolationLevel) *sql.Tx {
	return must(pool.BeginTx(context.Background(), &sql.TxOptions{Isolation: level}))
}

func read(from session, id int) string {
	rows := must(from.Query("SELECT * FROM item WHERE id = ?", id))
	columns := must(rows.ColumnTypes())
	var cells []string
	for rows.Next() {
		values := make([]any, len(columns))
		for at := range values {
			values[at] = new(sql.NullString)
		}
		for at, value := range must(values, rows.Scan(values...)) {
			cells = append(cells, fmt.Sprintf("%s %s %#v", columns[at].Name(), columns[at].DatabaseTypeName(), value))
		}
	}
	return must(strings.Join(cells, ", "), rows.Err())
}

func rename(in session, id int, name string) {
	must(in.Exec("UPDATE item SET name = ? WHERE id = ?", name, id))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
