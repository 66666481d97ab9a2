package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// storedColumn is a column as the server shows it.
type storedColumn struct {
	native, collation string
	// rest is what its definition has after the type and NOT NULL: a default, a comment and so on.
	rest            string
	notNull, isJSON bool
}

var afterType = regexp.MustCompile(`^(?: CHARACTER SET \w+)?(?: COLLATE \w+)?(?: (?:NOT )?NULL)?(.*?),?$`)

func (s *server) storedColumn(ctx context.Context, table *connectors.Table, name string) (c storedColumn, err error) {
	columns, err := s.Query(ctx, "SHOW FULL COLUMNS FROM "+quote.Table(table.Name))
	if err != nil {
		return c, err
	}
	created, err := s.Query(ctx, "SHOW CREATE TABLE "+quote.Table(table.Name))
	if err != nil {
		return c, err
	}
	at := slices.IndexFunc(columns, func(shown map[string]string) bool { return shown["Field"] == name })
	if at < 0 || len(created) == 0 {
		return c, sqlsink.NoColumn(table, name)
	}
	c.native, c.collation, c.notNull = columns[at]["Type"], columns[at]["Collation"], columns[at]["Null"] == "NO"
	for line := range strings.SplitSeq(created[0]["Create Table"], "\n") {
		if rest, found := strings.CutPrefix(strings.TrimSpace(line), quote.Name(name)+" "+c.native); found {
			c.rest = afterType.FindStringSubmatch(rest)[1]
		}
	}
	c.isJSON = strings.Contains(c.rest, "CHECK (json_valid("+quote.Name(name)+"))")
	return c, nil
}

func isKey(table *connectors.Table, column string) bool {
	return slices.Contains(table.Key, table.Find(column))
}

func (s *server) StoredAs(ctx context.Context, table *connectors.Table, column string) (connectors.Domain, error) {
	traits, err := s.traits(ctx)
	if err != nil {
		return connectors.Domain{}, err
	}
	c, err := s.storedColumn(ctx, table, column)
	return traits.domain(c.native, c.collation, c.isJSON, isKey(table, column)), err
}

func (s *server) DeclaredAs(ctx context.Context, table *connectors.Table, column string, of connectors.Type) (connectors.Domain, error) {
	traits, err := s.declaringTraits(ctx)
	if err != nil {
		return connectors.Domain{}, err
	}
	keyed := isKey(table, column)
	declared := traits.sameType(of, keyed)
	switch {
	case declared != "":
	case keyed:
		declared = keyType(of, len(table.Key))
	case 4*of.Length > roomBeside(table, column) && of.Kind == connectors.Text:
		declared = "longtext"
	default:
		declared = nativeType(of)
	}
	native, collation := declared, ""
	if bare, named := strings.CutSuffix(declared, " COLLATE "+of.Native.Collation); named {
		native, collation = bare, of.Native.Collation
	}
	domain := traits.domain(native, collation, false, keyed)
	domain.Name = declared
	return domain, nil
}

// roomBeside is the bytes that a row has left for one VARCHAR, as fitRow counts them.
func roomBeside(table *connectors.Table, column string) int {
	room := varcharRoom(len(table.Columns) + 1)
	for _, other := range table.Columns {
		if other.Name != column && strings.HasPrefix(other.Native, "varchar") {
			room -= 4 * other.Type.Length
		}
	}
	return max(room, 0)
}

func (t *traits) domain(native, collation string, checkedAsJSON, isKey bool) connectors.Domain {
	column, _ := t.describeType(native, "", checkedAsJSON)
	d, name := connectors.Domain{Type: column.Type, Name: native}, typeName(native)
	switch {
	case name == "enum", name == "set":
		d.Rules, d.Labels = []string{name}, members(native)
		for _, member := range d.Labels {
			if length := utf8.RuneCountInString(member); name == "set" {
				d.Type.Length += length + len(",")
			} else {
				d.Type.Length = max(d.Type.Length, length, 1)
			}
		}
	case name == "char", name == "year", name == "timestamp":
		d.Rules = []string{name}
	case name == "binary", d.Type.Kind == connectors.Float && strings.Contains(native, ","):
		d.Rules = []string{native}
	case name == "geometry":
		d.Rules, d.Opaque = []string{"geometry"}, true
	case d.Type.Kind == connectors.Bytes && name != "varbinary" && !strings.HasSuffix(name, "blob"):
		d.Rules, d.Opaque = []string{"geometry", native}, true
	case textLengths[name] > 0:
		d.Rules, d.Type.Length = []string{name}, textLengths[name]
	}
	if charset, _, _ := strings.Cut(collation, "_"); charset != "" && charset != "utf8mb4" {
		d.Rules = append(d.Rules, charset)
	}
	if isKey && collation != "" && !isExact(collation) && !t.analytic {
		d.Rules = append(d.Rules, collation) // it may take two of the source's keys for one
	}
	return d
}

func (s *server) Spell(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	alter := "ALTER TABLE " + quote.Table(table.Name)
	switch a.Kind {
	case connectors.AddColumn:
		if err := basicPlane(&connectors.Value{Text: a.Column}); err != nil {
			return nil, err
		}
		// Older servers would put the time in place of a null.
		return []string{sqlsink.StandardAlteration(quote, quote.Table(table.Name), a)[0] + " NULL"}, nil
	case connectors.WidenColumn, connectors.RetypeColumn, connectors.AllowNull:
		definition, err := s.redefine(ctx, table, a)
		if definition == "" {
			return nil, err
		}
		return []string{alter + " MODIFY COLUMN " + quote.Name(a.Column) + " " + definition}, nil
	case connectors.RenameTable:
		if s.analytic {
			return []string{alter + " RENAME " + quote.Table(a.NewName)}, nil
		}
		return []string{alter + " RENAME TO " + quote.Table(a.NewName)}, nil
	case connectors.ChangeKey:
		if s.analytic || len(a.Key) == 0 {
			return nil, nil
		}
		return []string{alter + " DROP PRIMARY KEY, ADD PRIMARY KEY (" + quote.Names(a.Key) + ")"}, nil
	}
	return sqlsink.StandardAlteration(quote, quote.Table(table.Name), a), nil
}

// redefine spells a column's whole definition, since MODIFY takes away whatever it does not repeat.
func (s *server) redefine(ctx context.Context, table *connectors.Table, a *connectors.Alteration) (string, error) {
	traits, err := s.traits(ctx)
	if err != nil {
		return "", err
	}
	c, err := s.storedColumn(ctx, table, a.Column)
	if err != nil || strings.Contains(c.native, "?") { // which is how the catalog shows a label's character past the basic plane
		return "", err
	}
	declared, null := a.As.Name, " NULL"
	if c.notNull && a.Kind != connectors.AllowNull {
		null = " NOT NULL"
	}
	switch {
	case a.Kind == connectors.RetypeColumn:
		return declared + null, nil // its default is of the former type
	case a.Kind == connectors.AllowNull && c.collation != "" && !s.analytic:
		declared = c.native + " COLLATE " + c.collation
	case a.Kind == connectors.AllowNull:
		declared = c.native
	case a.As.Type.Kind != connectors.Text || s.analytic || textLengths[typeName(declared)] > 0:
	default:
		if a.As.Labels != nil {
			declared = withMembers(declared, c.native)
		}
		switch {
		case strings.HasSuffix(declared, " COLLATE "+a.Type.Native.Collation):
		case strings.HasPrefix(c.collation, "utf8mb4") && !isKey(table, a.Column):
			declared += " COLLATE " + c.collation
		default:
			declared += strings.TrimPrefix(traits.exactText(), " DEFAULT")
		}
	}
	return declared + null + c.rest, nil
}

// withMembers adds to an ENUM or a SET the members that only another has.
func withMembers(declared, other string) string {
	has, end := quotedMember.FindAllString(declared, -1), strings.LastIndex(declared, ")")
	list := []string{declared[:end]}
	for _, member := range quotedMember.FindAllString(other, -1) {
		if !slices.Contains(has, member) {
			list = append(list, member)
		}
	}
	return strings.Join(list, ",") + declared[end:]
}

func (s *server) RunUnhurried(ctx context.Context, statements []string, fenced func(func() error) error) error {
	config := s.config.Clone()
	config.ReadTimeout = 0
	connector, err := newConnector(config, s.opening)
	if err != nil {
		return err
	}
	usual := s.DB
	s.DB = sql.OpenDB(connector)
	defer func() {
		_ = s.DB.Close()
		s.DB = usual
	}()
	return fenced(func() error { return s.ExecAll(ctx, statements) })
}
