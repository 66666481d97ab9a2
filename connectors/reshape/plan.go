package reshape

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Shape is a source's table in its target's terms.
type Shape struct {
	Columns []connectors.Column
	Key     []string
}

// Plan says what a target needs next to go from one shape to another. It judges by what the target has,
// so that a change may be met twice, or after a copy has made the table in a newer shape.
type Plan struct {
	// Was has no columns where nothing is known of what the target was made for. Renamed columns have their new names in it.
	Was, Now Shape
	Renamed  []Rename
	// Returned has the columns that come back, each with the name under which its former values are kept.
	Returned map[string]string
	// Drops is the setting dropped_columns. Spared are the dropped columns that stay whatever it says.
	Drops  string
	Spared []string
	// Ignored need no column, and Declared have the definition's types.
	Ignored, Declared []string
	// Later are the columns that a later change is known to touch, so that the target may be past this one.
	Later []string
	// Met says that this change has been carried out before.
	Met bool
	// MayAdd and MayAlter say what the hub does unasked.
	MayAdd, MayAlter bool
	Types            Types
}

// Types is the part of a connectors.Alterer that changes nothing.
type Types interface {
	StoredAs(ctx context.Context, table *connectors.Table, column string) (connectors.Domain, error)
	DeclaredAs(ctx context.Context, table *connectors.Table, column string, of connectors.Type) (connectors.Domain, error)
}

// Step is an alteration that the target needs.
type Step struct {
	connectors.Alteration
	// Why says what the source did.
	Why string
	// ByHand says that only a person may decide on it. If the alteration has no kind, none would do.
	ByHand bool
	// Or is another way out.
	Or string
}

const letAlter = "set the sink's unknown_fields: add, which lets the hub alter a table that it did not create"

// Removal gives the next step that takes a name or a key from the target, or nil. These come first, and only once.
func (p *Plan) Removal(table *connectors.Table) *Step {
	has := func(name string) bool { return table.Find(name) >= 0 }
	for _, r := range p.Renamed {
		if has(r.From) && (!p.Met || !has(r.To)) {
			return renameStep(table, r)
		}
	}
	if p.Met {
		return nil
	} else if step := p.keyStep(table); step != nil {
		return step
	}
	for _, column := range p.Now.Columns {
		if aside := p.Returned[column.Name]; aside != "" && has(column.Name) && !has(aside) {
			return p.permit(p.MayAlter, &Step{
				Alteration: connectors.Alteration{Kind: connectors.RenameColumn, Column: nameIn(table, column.Name), NewName: aside},
				Why:        fmt.Sprintf("added the column %q, and the target still has the values of one that was dropped under that name", column.Name),
			})
		}
	}
	for _, name := range p.dropped() {
		if p.Drops != "apply" && p.Drops != "block" || !has(name) || slices.Contains(p.Spared, name) || slices.Contains(table.Key, table.Find(name)) {
			continue
		}
		return &Step{
			Alteration: connectors.Alteration{Kind: connectors.DropColumn, Column: nameIn(table, name)}, ByHand: p.Drops == "block",
			Why: fmt.Sprintf("dropped the column %q", name), Or: "set the source's dropped_columns: keep",
		}
	}
	return nil
}

// RenamesSetting is the way out of a rename that needs no work at the target.
const RenamesSetting = "set the source's renames: keep, which leaves the former one as it is"

func renameStep(table *connectors.Table, r Rename) *Step {
	step := &Step{ByHand: true, Why: fmt.Sprintf("renamed the column %q to %q", r.From, r.To), Or: RenamesSetting}
	if !r.Sure {
		step.Why += ", or dropped the one and added the other"
		step.Or = fmt.Sprintf("if it was no rename, drop %q at the target or give it any other name; or %s", r.From, RenamesSetting)
	}
	if table.Find(r.To) >= 0 {
		step.Why += "; the target has both"
		step.Or = fmt.Sprintf("move what you need from %q to %q and drop the former; or %s", r.From, r.To, RenamesSetting)
	} else {
		step.Alteration = connectors.Alteration{Kind: connectors.RenameColumn, Column: nameIn(table, r.From), NewName: r.To}
	}
	return step
}

// keyStep leaves alone a target whose key was never the source's.
func (p *Plan) keyStep(table *connectors.Table) *Step {
	if len(table.Key) == 0 || HasKey(table, p.Now.Key) || !HasKey(table, p.Was.Key) {
		return nil
	}
	step := &Step{ByHand: true, Why: fmt.Sprintf("changed the key from (%s) to (%s)", strings.Join(p.Was.Key, ", "), strings.Join(p.Now.Key, ", "))}
	if !slices.ContainsFunc(p.Now.Key, func(part string) bool { return table.Find(part) < 0 }) {
		step.Alteration = connectors.Alteration{Kind: connectors.ChangeKey, Key: p.Now.Key}
	}
	return step
}

// HasKey reports whether these columns, in any order, are a table's key.
func HasKey(table *connectors.Table, key []string) bool {
	return len(key) == len(table.Key) && !slices.ContainsFunc(key, func(part string) bool { return !slices.Contains(table.Key, table.Find(part)) })
}

func nameIn(table *connectors.Table, name string) string { return table.Columns[table.Find(name)].Name }

func (s *Shape) find(name string) *connectors.Column {
	if at := (&connectors.Table{Columns: s.Columns}).Find(name); at >= 0 {
		return &s.Columns[at]
	}
	return nil
}

func (p *Plan) dropped() (names []string) {
	for _, column := range p.Was.Columns {
		if p.Now.find(column.Name) == nil {
			names = append(names, column.Name)
		}
	}
	return names
}

func (p *Plan) permit(may bool, step *Step) *Step {
	if !may {
		step.ByHand, step.Or = true, letAlter
	}
	return step
}

// Growth gives the next step that lets the target hold more, or nil.
func (p *Plan) Growth(ctx context.Context, table *connectors.Table) (*Step, error) {
	for i := range p.Now.Columns {
		if step, err := p.grow(ctx, table, &p.Now.Columns[i]); step != nil || err != nil {
			return step, err
		}
	}
	for _, name := range p.dropped() {
		if at := table.Find(name); at >= 0 && table.Columns[at].Required() {
			if step := p.allowNull(table, at, "dropped the column %q, which every new row of the target needs"); step != nil {
				return step, nil
			}
		}
	}
	return nil, nil
}

func (p *Plan) allowNull(table *connectors.Table, at int, why string) *Step {
	name := table.Columns[at].Name
	if slices.Contains(table.Key, at) || !p.MayAlter && slices.Contains(p.Later, name) {
		return nil
	}
	return p.permit(p.MayAlter, &Step{Alteration: connectors.Alteration{Kind: connectors.AllowNull, Column: name}, Why: fmt.Sprintf(why, name)})
}

func (p *Plan) grow(ctx context.Context, table *connectors.Table, now *connectors.Column) (*Step, error) {
	was, at := p.Was.find(now.Name), table.Find(now.Name)
	switch {
	case at < 0 && (was != nil || slices.Contains(p.Ignored, now.Name)):
		return nil, nil
	case at < 0:
		as, err := p.Types.DeclaredAs(ctx, table, now.Name, now.Type)
		step := &Step{
			Alteration: connectors.Alteration{Kind: connectors.AddColumn, Column: now.Name, Type: now.Type, As: as},
			Why:        fmt.Sprintf("added the column %q", now.Name), ByHand: !p.MayAdd,
		}
		if step.Or = "leave the column out with the sink's drop"; !p.MayAdd {
			step.Or = "set the sink's unknown_fields: add or ignore"
		}
		return step, err
	case table.Columns[at].Generated, slices.Contains(p.Declared, now.Name), was == nil && !table.Owned:
		return nil, nil // whoever made the column chose its type
	case was == nil && table.Columns[at].Check == nil && table.Columns[at].Type.Covers(now.Type) && !slices.Contains(table.Key, at):
		// This spares a whole table's columns the questions to the server.
	case was == nil || was.Type != now.Type:
		if step, err := p.retype(ctx, table, table.Columns[at].Name, was, now); step != nil || err != nil {
			return step, err
		}
	}
	if table.Columns[at].NotNull && !now.NotNull && (was == nil || was.NotNull) {
		return p.allowNull(table, at, "let the column %q take null"), nil
	}
	return nil, nil
}

// retype takes nil for a former column that is not known.
func (p *Plan) retype(ctx context.Context, table *connectors.Table, name string, was, now *connectors.Column) (*Step, error) {
	stored, err := p.Types.StoredAs(ctx, table, name)
	if err != nil {
		return nil, err
	}
	wanted, err := p.Types.DeclaredAs(ctx, table, name, now.Type)
	if err != nil || stored.Holds(&wanted) {
		return nil, err
	}
	// A target that did not hold the former type either is its maker's choice, or past this change.
	followed, akin := true, stored.Type.Akin(wanted.Type)
	why := fmt.Sprintf("gave the column %q the type %s, and the target has %s", now.Name, typeName(now), stored.Name)
	if was != nil {
		former, err := p.Types.DeclaredAs(ctx, table, name, was.Type)
		if err != nil {
			return nil, err
		}
		followed = stored.Holds(&former) || !was.Type.Akin(now.Type) && stored.Type.Akin(former.Type) && !akin
		why = fmt.Sprintf("changed the column %q from %s to %s", now.Name, typeName(was), typeName(now))
	}
	later := slices.Contains(p.Later, now.Name)
	step := &Step{Alteration: connectors.Alteration{Kind: connectors.WidenColumn, Column: name, Type: now.Type}, Why: why}
	if akin {
		wider, err := p.wider(ctx, table, name, &stored, &wanted)
		if err != nil {
			return nil, err
		} else if wider != nil && (table.Owned || followed && (p.MayAlter || !later)) {
			step.As = *wider
			return p.permit(p.MayAlter, step), nil
		}
	}
	if !followed || later {
		return nil, nil
	}
	step.Kind, step.As, step.ByHand = connectors.RetypeColumn, wanted, true
	return step, nil
}

// wider gives a type that holds both, or nil if the target has none.
func (p *Plan) wider(ctx context.Context, table *connectors.Table, name string, stored, wanted *connectors.Domain) (*connectors.Domain, error) {
	relabeled := *wanted
	if relabeled.Labels != nil && stored.Labels != nil { // the sink keeps the labels that it has
		relabeled.Labels, relabeled.Type.Length = slices.Concat(wanted.Labels, stored.Labels), 0
	}
	if relabeled.Holds(stored) {
		return wanted, nil
	} else if stored.Opaque || wanted.Opaque {
		return nil, nil
	}
	union, err := p.Types.DeclaredAs(ctx, table, name, stored.Type.Union(wanted.Type))
	if err != nil || !union.Holds(stored) || !union.Holds(wanted) {
		return nil, err
	}
	return &union, nil
}

func typeName(column *connectors.Column) string {
	if native := column.Type.Native.Name; native != "" {
		return native
	}
	return column.Type.String()
}

// Plain is the Types of a sink that says no more than its columns' types.
type Plain struct{}

// StoredAs implements Types.
func (Plain) StoredAs(_ context.Context, table *connectors.Table, column string) (connectors.Domain, error) {
	stored := &table.Columns[table.Find(column)]
	return connectors.Domain{Type: stored.Type, Name: stored.Native}, nil
}

// DeclaredAs implements Types.
func (Plain) DeclaredAs(_ context.Context, _ *connectors.Table, _ string, of connectors.Type) (connectors.Domain, error) {
	return connectors.Domain{Type: of, Name: of.String()}, nil
}
