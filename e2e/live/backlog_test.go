package live

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

// Small batches are written side by side, and some share keys, or follow a new column.
func TestABacklogOfManyTablesKeepsEachKeysOrder(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		tables, random := []string{"a", "b", "c"}, rand.New(rand.NewPCG(3, 4))
		for _, table := range tables {
			plain(t, s.From, table, 300)
		}
		s.Rest = "batch: {size: 4KB}\n"
		s.Run(nil, s.Define())
		column := "v"
		for round := range 2 {
			var statements []string
			for n := round * 1000; n < (round+1)*1000; n++ {
				table, id := tables[random.IntN(len(tables))], 1+random.IntN(300)
				switch n % 10 {
				case 0:
					statements = append(statements, fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", table, 1000+n, id))
					fallthrough
				case 1:
					statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE id = %d; INSERT INTO %[1]s (id, v) VALUES (%[2]d, 'new')", table, id))
				default:
					statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = 'n%d' WHERE id = %d", table, column, n, id))
				}
			}
			s.From.Exec(t, strings.Join(statements, ";"))
			column = fmt.Sprint("added", round)
			for _, table := range tables {
				s.From.Exec(t, "ALTER TABLE "+table+" ADD COLUMN "+column+" varchar(9)")
			}
		}
		harness.Equal(t, "dead letters", s.Run(nil, s.Define()).Dead, 0)
		for _, table := range tables {
			harness.Must(t, s.Differs("SELECT * FROM "+table+" ORDER BY id"))
		}
	})
}
