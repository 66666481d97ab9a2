package hub

import (
	"context"
	"errors"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
)

// refill asks for a copy of tables whose targets have gone, which would otherwise get only later changes.
func (c *connector) refill(ctx context.Context, sources ...*connectors.SourceTable) error {
	if len(sources) == 0 || !c.definition.Source.Live.CopiesFirst || c.definition.Paired() {
		return nil
	}
	request := copyRequest{Due: captured.Over}
	for _, source := range sources {
		request.Tables = append(request.Tables, source.Name())
	}
	c.logger.Warn("the target lacks tables that were copied, so they are copied again", "tables", len(sources), "first", request.Tables[0])
	c.live.refilling.Store(true)
	return c.askCopy(ctx, request)
}

// beforeCreate is told of a table that the pump is about to make for a row. Its copy or its CREATE should have made it.
func (f *flush) beforeCreate(ctx context.Context, like sample) error {
	if !f.sifts || like.record == nil || like.record.Stream.Table != nil || like.row.Change == nil {
		return nil
	}
	return f.connector.refill(ctx, like.row.Change.Source)
}

// refillMoved looks for every target once the sink has been edited, since it may now be another database.
func (a *applier) refillMoved(ctx context.Context) error {
	now, writes := a.current(), a.definition.Copy("", nil).Job.Writes
	if now.Writes == writes {
		return nil
	} else if now.Writes != "" && now.Next > 0 {
		tables, err := a.live.store.tables()
		if err != nil {
			return err
		}
		copied := map[string]captured.Due{}
		for at := range tables {
			copied[at.name] = captured.Over
		}
		for _, r := range now.Queue {
			for name := range r.Tables {
				delete(copied, name)
			}
		}
		targets, err := a.targetsOf(ctx, a.target, copied)
		if err != nil {
			return err
		}
		var gone []*connectors.SourceTable
		for name, sources := range targets {
			if _, err := describeSink(ctx, a.target.sink, name); errors.Is(err, connectors.ErrNoTable) {
				gone = append(gone, sources...)
			} else if err != nil {
				return opaque(err)
			}
		}
		if len(gone) < len(targets) {
			a.logger.Warn("the sink has changed; if it is another target, only `sinkhub recopy` gives it the rows so far")
		}
		if err := a.refill(ctx, gone...); err != nil {
			return err
		}
	}
	return a.change(ctx, func(r *rounds) { r.Writes = writes })
}
