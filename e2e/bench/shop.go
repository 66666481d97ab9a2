package main

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// shop is a source of several tables of orders, and a live connector from it to PostgreSQL.
type shop struct {
	*harness.Sync
	b *bench
	// Each table starts with rows rows.
	tables, rows int
	// changed counts what churn has committed.
	changed int
}

func (b *bench) loggedMariaDB() *servers.Database {
	return servers.StartMariaDB(b, slices.Concat(servers.BinlogOptions, []string{"--innodb-buffer-pool-size=1G"})...).NewDatabase(b)
}

func (b *bench) loggedPostgreSQL() *servers.Database {
	return servers.StartPostgreSQL(b, servers.WALOptions...).NewDatabase(b)
}

func (b *bench) newShop(from *servers.Database, tables, rows int) *shop {
	s := &shop{Sync: harness.NewSync(b, from, servers.StartPostgreSQL(b, "--fsync=on").NewDatabase(b)), b: b, tables: tables, rows: rows}
	s.Source, s.Rest = `tables: ["*"], read: full+changes`, ""
	clock := map[string]string{"mysql": "DATETIME", "postgres": "TIMESTAMP"}[from.Server.Scheme]
	for table := range tables {
		from.Exec(b, strings.Replace(fmt.Sprintf(ordersTable, clock), "orders", tableName(table), 1))
		s.load(table, rows)
	}
	return s
}

func (s *shop) close() {
	s.From.DB.Close() // or its driver would log that the server has gone
	s.From.Server.Close()
	s.To.Server.Close()
}

func tableName(table int) string { return fmt.Sprint("orders", table) }

func (o order) tuple() string { return "('" + strings.Join(o.values(), "','") + "')" }

// load inserts a table's first rows in one transaction.
func (s *shop) load(table, rows int) {
	const perStatement = 5000
	tx, err := s.From.DB.Begin()
	harness.Must(s.b, err)
	for first := 0; first < rows; first += perStatement {
		var tuples []string
		for id := first; id < min(first+perStatement, rows); id++ {
			tuples = append(tuples, newOrder(id).tuple())
		}
		_, err := tx.Exec("INSERT INTO " + tableName(table) + " VALUES " + strings.Join(tuples, ","))
		harness.Must(s.b, err)
	}
	harness.Must(s.b, tx.Commit())
}

// inserts reports whether a table's nth change adds a row, whose id is then n past its first rows.
func inserts(n int) bool { return n%5 < 2 }

// change is a table's nth transaction. Of each 100, 40 insert, 49 update, 10 delete and 1 changes a key.
// Each finds its row while n is under 2.5 times the first rows. Updates fall on half of those, at random.
func (s *shop) change(table, n int) string {
	var (
		name, quarter = tableName(table), s.rows / 4
		statement     string
	)
	switch {
	case inserts(n):
		statement = "INSERT INTO " + name + " VALUES " + newOrder(s.rows+n).tuple()
	case n%10 == 2:
		statement = fmt.Sprintf("DELETE FROM %s WHERE id = %d", name, 2*quarter+n/10*7919%quarter)
	case n%100 == 3:
		statement = fmt.Sprintf("UPDATE %s SET id = -id WHERE id = %d", name, 3*quarter+n/100*7919%quarter)
	default:
		statement = fmt.Sprintf("UPDATE %s SET status = 'returned', amount = amount + 1 WHERE id = %d", name, rand.New(rand.NewPCG(uint64(n), uint64(table))).IntN(2*quarter))
	}
	if s.From.Server.Scheme == "postgres" { // which takes statements that are sent together as one transaction
		return "BEGIN;" + statement + ";COMMIT;"
	}
	return statement + ";"
}

// churn commits the next changes as fast as four connections can, spread evenly over the tables.
func (s *shop) churn(changes int) {
	const writers, perCall = 4, 200
	first := s.changed
	s.changed += changes
	var group errgroup.Group
	for writer := range writers {
		group.Go(func() error {
			var statements []string
			for at := first + writer; at < s.changed; at += writers {
				if statements = append(statements, s.change(at%s.tables, at/s.tables)); len(statements) < perCall && at+writers < s.changed {
					continue
				} else if _, err := s.From.DB.Exec(strings.Join(statements, "")); err != nil {
					return err
				}
				statements = statements[:0]
			}
			return nil
		})
	}
	harness.Must(s.b, group.Wait())
}

// differs compares every value of every table at the source with those in another database.
func (s *shop) differs(other *servers.Database) error {
	for table := range s.tables {
		want, err := digest(s.From.DB, table)
		if err != nil {
			return err
		}
		got, err := digest(other.DB, table)
		if err != nil {
			return err
		} else if err := harness.Differ("the rows of "+tableName(table), got, want); err != nil {
			return err
		}
	}
	return nil
}

// digest is the same for equal tables, on either kind of server.
func digest(db *sql.DB, table int) (string, error) {
	rows, err := db.Query("SELECT " + strings.Join(columnNames, ", ") + " FROM " + tableName(table) + " ORDER BY id")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	sum, count := sha256.New(), 0
	for ; rows.Next(); count++ {
		var (
			o       order
			created any
		)
		if err := rows.Scan(&o.id, &o.customer, &o.sku, &o.quantity, &o.amount, &o.status, &o.paid, &created, &o.note); err != nil {
			return "", err
		}
		if o.created, _ = created.(time.Time); o.created.IsZero() {
			if o.created, err = time.Parse(time.DateTime, fmt.Sprintf("%s", created)); err != nil {
				return "", err
			}
		}
		fmt.Fprintln(sum, o.tuple())
	}
	return fmt.Sprintf("%d, with the hash %x", count, sum.Sum(nil)), rows.Err()
}
