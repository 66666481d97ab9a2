package postgres

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// A column's sequence is its identity's, or the one that its default calls and does nothing more with.
const fillingQuery = `SELECT attname::text, coalesce(pg_get_expr(adbin, adrelid), ''), attgenerated <> '', format_type(atttypid, atttypmod),
  coalesce(quote_ident(nspname) || '.' || quote_ident(relname), ''), coalesce(seqincrement, 0)
FROM pg_attribute LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
LEFT JOIN pg_sequence ON seqrelid = CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass::oid
  WHEN pg_get_expr(adbin, adrelid) ~ '^nextval\(.*::regclass\)$' THEN (SELECT min(refobjid) FROM pg_depend JOIN pg_sequence ON seqrelid = refobjid
    WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass) END
LEFT JOIN pg_class s ON s.oid = seqrelid LEFT JOIN pg_namespace n ON n.oid = s.relnamespace
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

const allIndexesQuery = `SELECT relname::text, ARRAY(SELECT attname::text FROM generate_series(0, indnkeyatts - 1) AS i
    JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[i] WHERE indexprs IS NULL AND indpred IS NULL AND amname = 'btree' AND NOT indisexclusion ORDER BY i),
  indisunique, pg_get_indexdef(indexrelid)
FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_am ON pg_am.oid = relam WHERE indrelid = $1::text::regclass AND indisvalid ORDER BY indexrelid`

const foreignKeyQuery = `SELECT
  ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY AS k(n, i) JOIN pg_attribute ON attrelid = conrelid AND attnum = n ORDER BY i),
  ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY AS k(n, i) JOIN pg_attribute ON attrelid = confrelid AND attnum = n ORDER BY i),
  current_database()::text, nspname::text, relname::text,
  coalesce(substring(pg_get_constraintdef(k.oid) FROM '(?: ON (?:UPDATE|DELETE) (?:CASCADE|RESTRICT|SET NULL|SET DEFAULT))+'), '')
FROM pg_constraint k JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE contype = 'f' AND conrelid = $1::text::regclass AND conparentid = 0 ORDER BY k.oid`

const rulesQuery = `SELECT ARRAY(SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE contype = 'c' AND conrelid = $1::text::regclass ORDER BY oid),
  ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = $1::text::regclass AND NOT tgisinternal ORDER BY 1)`

// FittingsOf implements sqlsource.FittedDriver.
func (r *reader) FittingsOf(ctx context.Context, table *sqlsource.Table) (fittings *connectors.Fittings, err error) {
	err = r.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context, s *server) error {
		fittings, err = s.readFittings(ctx, quote.Name(table.Schema)+"."+quote.Name(table.Name))
		return err
	})
	return fittings, err
}

// Fittings implements sqlsink.Counting.
func (s *server) Fittings(ctx context.Context, quoted string) (fittings *connectors.Fittings, err error) {
	if s.hologres {
		return &connectors.Fittings{Family: family}, nil // whose catalog has none of this
	}
	err = s.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
		fittings, err = s.readFittings(ctx, quoted)
		return err
	})
	return fittings, err
}

func (s *server) readFittings(ctx context.Context, table string) (*connectors.Fittings, error) {
	var (
		f       = &connectors.Fittings{Family: family}
		filling connectors.Default
		counter connectors.Counter
		key     connectors.ForeignKey
	)
	rows, _ := s.conn.Query(ctx, fillingQuery, table) // ForEachRow and CollectRows return its error
	if _, err := pgx.ForEachRow(rows, []any{&filling.Column, &filling.Expression, &filling.Generated, &filling.Type, &counter.Sequence, &counter.Step}, func() error {
		if counter.Column = filling.Column; counter.Sequence != "" {
			f.Counters = append(f.Counters, counter)
		} else if filling.Expression != "" {
			f.Defaults = append(f.Defaults, filling)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for i := range f.Counters {
		c := &f.Counters[i]
		var (
			last   int64
			called bool
		)
		if err := s.conn.QueryRow(ctx, "SELECT last_value, is_called FROM "+c.Sequence).Scan(&last, &called); err != nil {
			return nil, fmt.Errorf("%w; the account needs GRANT SELECT ON SEQUENCE %s", err, c.Sequence)
		} else if c.Next = big.NewInt(last); called {
			c.Next.Add(c.Next, big.NewInt(c.Step))
		}
	}
	rows, _ = s.conn.Query(ctx, foreignKeyQuery, table)
	_, err := pgx.ForEachRow(rows, []any{&key.Columns, &key.To, &key.Table.Database, &key.Table.Schema, &key.Table.Table, &key.Actions}, func() error {
		f.ForeignKeys = append(f.ForeignKeys, connectors.ForeignKey{Columns: slices.Clone(key.Columns), To: slices.Clone(key.To), Table: key.Table, Actions: key.Actions})
		return nil
	})
	if err != nil {
		return nil, err
	}
	rows, _ = s.conn.Query(ctx, allIndexesQuery, table)
	if f.Indexes, err = pgx.CollectRows(rows, pgx.RowToStructByPos[connectors.Index]); err != nil {
		return nil, err
	}
	return f, s.conn.QueryRow(ctx, rulesQuery, table).Scan(&f.Checks, &f.Triggers)
}

// Advance implements sqlsink.Counting.
func (*server) Advance(_ string, counter connectors.Counter) string {
	return fmt.Sprintf("SELECT setval(%s, %s, false)", literal(counter.Sequence), counter.Next)
}

// AddCounter implements sqlsink.Counting. Only an integer that is never null can be an identity.
func (*server) AddCounter(_ context.Context, table string, column *connectors.Column, counter connectors.Counter) ([]string, error) {
	name, alter := quote.Name(column.Name), "ALTER TABLE "+quote.Table(table)+" ALTER COLUMN "+quote.Name(column.Name)
	options := fmt.Sprintf("INCREMENT BY %d START WITH %s", counter.Step, counter.Next)
	if counter.Step > 0 && counter.Next.Sign() <= 0 {
		options += " MINVALUE " + counter.Next.String()
	} else if counter.Step < 0 && counter.Next.Sign() >= 0 {
		options += " MAXVALUE " + counter.Next.String()
	}
	if column.Type.Kind == connectors.Int && column.NotNull && !column.HasDefault {
		return []string{alter + " ADD GENERATED BY DEFAULT AS IDENTITY (" + options + ")"}, nil
	}
	schema, bare := sqlsink.SplitName(table)
	sequence := quote.Name(fmt.Sprintf("%.40s_%.16s_seq", bare, column.Name))
	if schema != "" {
		sequence = quote.Name(schema) + "." + sequence
	}
	// As one text they are one transaction, so a failure leaves no sequence in the way of the next try.
	return []string{fmt.Sprintf("CREATE SEQUENCE %s %s OWNED BY %s.%s; %s SET DEFAULT nextval(%s)", sequence, options, quote.Table(table), name, alter, literal(sequence))}, nil
}
