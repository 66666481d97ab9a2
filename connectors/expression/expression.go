// Package expression runs filters and computed columns. The syntax, compiler and virtual machine are
// expr's; operators and functions are replaced by ones that keep numbers exact and read nothing
// from the host.
package expression

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

const (
	maxSource = 16 * connectors.KB
	maxNodes  = 10_000
	// budget bounds the memory and the work of one evaluation.
	budget = 64 * connectors.MB
	// stepCost is what one call or one list item takes from the budget.
	stepCost = 32
)

var errBudget = fmt.Errorf("the expression needs more than %s for this row", budget)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	// Reading gives the zone and date order of times that are read from text. Set it before Eval.
	Reading connectors.Reading

	source string
	fields []string
	code   *vm.Program
}

// Compile checks an expression's syntax, functions and patterns.
func Compile(source string) (*Program, error) {
	if len(source) > int(maxSource) {
		return nil, fmt.Errorf("the expression is longer than %s", maxSource)
	}
	config := conf.CreateNew()
	config.MaxNodes = maxNodes
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		return nil, oneLine(err)
	}
	r := rewriter{source: []rune(source), config: config}
	if tree.Node = r.rewrite(tree.Node); r.err != nil {
		return nil, r.err
	}
	code, err := compiler.Compile(tree, config)
	if err != nil {
		return nil, oneLine(err)
	}
	return &Program{source: source, fields: r.fields, code: code}, nil
}

// oneLine drops expr's drawing of the source, which suits neither a log nor a header.
func oneLine(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s at character %d", located.Message, located.From+1)
	}
	return err
}

// Fields returns the top-level fields that the expression reads, as it spells them.
func (p *Program) Fields() []string { return slices.Clone(p.fields) }

// String gives the expression as it was written.
func (p *Program) String() string { return p.source }

// Eval computes the expression for one row. A number comes back as a Decimal with no exponent.
func (p *Program) Eval(fields []format.Field, record *connectors.Record) (connectors.Value, *connectors.RowError) {
	s := &scope{fields: fields, record: record, reading: &p.Reading, left: int(budget)}
	result, err := vm.Run(p.code, s)
	if err == nil {
		return toCell(result), nil
	}
	if s.err == nil {
		s.err = oneLine(err)
	}
	return connectors.Value{}, connectors.Refuse(connectors.BadExpression, "in %s: %v", connectors.Quote(p.source), s.err)
}

// scope is the state of one evaluation.
type scope struct {
	fields  []format.Field
	record  *connectors.Record
	reading *connectors.Reading
	left    int
	err     error
}

func (s *scope) spend(bytes int) error {
	if s.left -= bytes; s.left < 0 {
		return errBudget
	}
	return nil
}

// find looks for the exact name, then for one that differs only in case.
func find(fields []format.Field, name string) (value, error) {
	var exact, loose struct {
		count int
		cell  connectors.Value
	}
	for i := range fields {
		if field := &fields[i]; field.Name == name {
			exact.count, exact.cell = exact.count+1, field.Value
		} else if strings.EqualFold(field.Name, name) {
			loose.count, loose.cell = loose.count+1, field.Value
		}
	}
	found := cmp.Or(exact, loose)
	if found.count > 1 {
		return nil, fmt.Errorf("%s could be any of %d fields", connectors.Quote(name), found.count)
	}
	return fromCell(found.cell)
}
