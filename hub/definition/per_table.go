package definition

import (
	"errors"
	"fmt"
	"strings"
)

// checkPerTable refuses entries that could have no effect.
func (d *Definition) checkPerTable() error {
	for _, entry := range d.Source.Mapping.PerTable {
		if !d.Source.NamesTables() {
			return errors.New("only a database or a change format names its tables, so per_table has nothing to go by")
		} else if entry.As != "" && entry.As != d.Sink.Target && !strings.Contains(d.Sink.Target, "{table}") && !d.Publishing().On {
			return fmt.Errorf("per_table names %s as %s, and the sink's target has no {table} for that name to fill", entry.Pattern, entry.As)
		}
	}
	return nil
}
