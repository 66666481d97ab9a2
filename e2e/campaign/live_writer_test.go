package campaign

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
)

// writer is one client of a source. Its rows are its own, so the order of its changes is known.
type writer struct {
	*rand.Rand
	db *sql.DB
	// last is the latest of the numbers that it gives to keys, values and transactions.
	last int64
	// recent has, by table, the keys that still get changes. The oldest is retired, so that damage to it stays.
	recent map[string][]int64
	tried  []*transaction
}

// transaction has the changes that the server made. They count if its id is in the table commits.
type transaction struct {
	*sql.Tx
	id      int64
	changes []history.Change
	err     error
}

func (w *writer) next() int64 {
	w.last++
	return w.last
}

// run notes the changes unless the statement found no row.
func (t *transaction) run(statement string, changes ...history.Change) {
	if t.err != nil {
		return
	}
	var (
		result sql.Result
		rows   int64
	)
	if result, t.err = t.Exec(statement); t.err == nil {
		rows, t.err = result.RowsAffected()
	}
	if rows > 0 {
		t.changes = append(t.changes, changes...)
	}
}

// transact does nothing while the server is down, and rolls one transaction in twelve back.
func (w *writer) transact(fill func(*transaction)) {
	tx, err := w.db.Begin()
	if err != nil {
		return
	}
	t := &transaction{Tx: tx, id: w.next()}
	fill(t)
	t.run(fmt.Sprintf("INSERT INTO commits VALUES (%d)", t.id))
	time.Sleep(time.Duration(w.IntN(40)) * time.Millisecond) // so that the writers commit in another order than they wrote
	if w.tried = append(w.tried, t); t.err != nil || w.IntN(12) == 0 {
		_ = tx.Rollback() // commits has the outcome
	} else {
		_ = tx.Commit()
	}
}

func body(n int64, large bool) string {
	if text := fmt.Sprint(n, "."); large {
		return strings.Repeat(text, 2500/len(text))
	}
	return fmt.Sprint(n)
}

func rowValues(id int64, large bool) string {
	return fmt.Sprintf("(%d, %[1]d, '%s%[1]d', '%[3]s')", id, history.TokenStart, body(id, large))
}

func insertInto(table string, rows ...string) string {
	return "INSERT INTO " + table + " (id, v, note, body) VALUES " + strings.Join(rows, ", ")
}

// mixed makes up to eight changes, in any tables. Most updates leave the large value out.
func (w *writer) mixed(t *transaction) {
	for range 1 + w.IntN(8) {
		table, n := liveTables[w.IntN(len(liveTables))], w.next()
		keys, choice := w.recent[table], w.IntN(10)
		if len(keys) == 0 || choice < 3 {
			t.run(insertInto(table, rowValues(n, w.IntN(2) == 0)), history.Change{Table: table, Op: "insert", Key: n, Value: n})
			w.recent[table] = append(keys[max(len(keys)-2, 0):], n)
			continue
		}
		at := w.IntN(len(keys))
		key, set := keys[at], fmt.Sprintf("v = %d, note = '%s%[1]d', s%[3]d = %[1]d", n, history.TokenStart, w.IntN(3))
		switch choice {
		case 3:
			t.run(fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, key), history.Change{Table: table, Op: "delete", Key: key})
			w.recent[table] = slices.Delete(keys, at, at+1)
			continue
		case 4, 5: // a second negation brings a row back to its former key
			keys[at] = []int64{n, -key}[w.IntN(2)]
			set += fmt.Sprint(", id = ", keys[at])
		case 6:
			set += fmt.Sprintf(", body = '%s'", body(n, w.IntN(2) == 0))
		}
		t.run(fmt.Sprintf("UPDATE %s SET %s WHERE id = %d", table, set, key), history.Change{Table: table, Op: "update", Key: keys[at], Value: n})
	}
}

// bulk inserts more than one write to the topic takes.
func (w *writer) bulk(t *transaction) {
	var (
		rows    []string
		changes []history.Change
	)
	for range 400 {
		n := w.next()
		rows, changes = append(rows, rowValues(n, true)), append(changes, history.Change{Table: liveTables[0], Op: "insert", Key: n, Value: n})
	}
	t.run(insertInto(liveTables[0], rows...), changes...)
}
