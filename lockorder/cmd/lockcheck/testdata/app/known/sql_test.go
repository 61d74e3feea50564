package known

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"
)

// fake is every part of a driver. What it lacks is never called.
type fake struct {
	driver.Connector
	driver.Stmt
	driver.Tx
}

func (f fake) Connect(context.Context) (driver.Conn, error) { return f, nil }
func (f fake) Prepare(string) (driver.Stmt, error)          { return f, nil }
func (f fake) Begin() (driver.Tx, error)                    { return f, nil }
func (fake) Commit() error                                  { return nil }
func (fake) Close() error                                   { return nil }

// Tx.Stmt takes a connection's lock and then the statement's, and Stmt.Close the
// reverse.
func TestStatementInTransaction(t *testing.T) {
	db := sql.OpenDB(fake{})
	defer db.Close()
	stmt, _ := db.Prepare("query")
	first, _ := db.Begin()
	second, _ := db.Begin() // on a connection that has yet to prepare it
	second.Stmt(stmt)
	second.Commit()
	first.Commit()
	stmt.Close()
}
