package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sinkhub/sinkhub/connectors"
)

// follower is one call of Follow.
type follower struct {
	*walLog
	to connectors.Receiver
	// at is where the log has been given up to, and told is the last position that the receiver has had.
	at, told position
	tableSet

	polls   chan *poll
	pending *poll
	// wantPoll wakes the poller, and wantKeepalive has the server say how far it has read.
	wantPoll, wantKeepalive chan struct{}
	// reads is odd while the stream is waited for.
	reads atomic.Uint64

	transaction
	decoding
}

// transaction is the one that is being read. Its id is empty between two.
type transaction struct {
	id   string
	xid  uint32
	time int64
	// steps counts the rows and truncated tables so far, and index is that of the last event.
	steps, index int64
	// echo says that the other half of a two-way pair wrote it.
	echo bool
}

// eventsPerStep leaves room before each row for the events that it may bring, which depend on what is known.
const eventsPerStep = 8

// errAgain asks for a new stream from the present position.
var errAgain = errors.New("the stream must start again")

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (l *walLog) Follow(ctx context.Context, from connectors.Position, to connectors.Receiver) (err error) {
	f := &follower{walLog: l, to: to, polls: make(chan *poll, 1), wantPoll: make(chan struct{}, 1), wantKeepalive: make(chan struct{}, 1)}
	if f.at, err = parsePosition(from); err != nil {
		return err
	}
	f.told = f.at
	f.recall(to.Known())
	watch := &poller{walLog: l, since: f.at.since, proven: map[uint32]string{}, draining: map[uint32]draining{}}
	for oid, t := range f.byOID {
		watch.proven[oid] = t.memo.Stamp
	}
	// The first look comes first, as it unpublishes what fails the application's writes.
	first, err := watch.look(ctx)
	if _, lost := l.holds(ctx, f.at); lost != nil || err != nil {
		return cmp.Or(lost, err)
	} else if first.fault != nil {
		return first.fault
	}
	watch.last, f.pending, f.catalog = *first, first, first.catalog
	f.adopt()

	ctx, stop := context.WithCancelCause(ctx)
	var polling sync.WaitGroup
	defer polling.Wait()
	defer stop(nil)
	polling.Go(func() { stop(watch.run(ctx, f.polls, f.wantPoll, func() { signal(f.wantKeepalive) })) })
	for err = errAgain; errors.Is(err, errAgain); {
		err = f.stream(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// start takes the slot, and returns how long the server waits for a reply.
func (f *follower) start(ctx context.Context) (conn *pgconn.PgConn, patience time.Duration, err error) {
	if conn, err = f.replicate(ctx); err != nil {
		return nil, 0, err
	}
	// With no timeout, the server would say nothing for as long as it passes over a large transaction.
	results, err := conn.Exec(ctx, `SELECT set_config(name, '60s', false) FROM pg_settings WHERE name = 'wal_sender_timeout' AND setting = '0';
		SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'`).ReadAll()
	if err == nil {
		patience, err = time.ParseDuration(string(results[1].Rows[0][0]) + "ms")
	}
	if err == nil {
		err = pglogrepl.StartReplication(ctx, conn, f.slot, pglogrepl.LSN(f.at.lsn), pglogrepl.StartReplicationOptions{
			Mode:       pglogrepl.LogicalReplication,
			PluginArgs: []string{"proto_version '1'", "messages 'true'", "publication_names " + plainLiteral(quote.Name(f.publication))},
		})
	}
	if err != nil {
		hangUp(conn)
	}
	return conn, patience, err
}

func (f *follower) stream(ctx context.Context) error {
	var (
		conn     *pgconn.PgConn
		patience time.Duration
	)
	err := f.seize(ctx, func() (err error) {
		conn, patience, err = f.start(ctx)
		return err
	})
	if err != nil {
		return f.explain(ctx, err)
	}
	defer hangUp(conn)
	// Only now can nobody else move the slot.
	slot, err := f.holds(ctx, f.at)
	if err != nil {
		return err
	}
	f.decoding = newDecoding()

	replyCtx, stop := context.WithCancel(ctx)
	var replying sync.WaitGroup
	defer replying.Wait()
	defer stop()
	interrupt := context.AfterFunc(replyCtx, func() { _ = conn.Conn().Close() })
	defer interrupt()
	confirmed := position{system: f.at.system, since: f.at.since, lsn: slot.confirmed}
	replying.Go(func() { f.reply(replyCtx, conn, confirmed, patience) })
	signal(f.wantKeepalive)
	for {
		f.reads.Add(1)
		message, err := conn.Frontend().Receive()
		f.reads.Add(1)
		switch message := message.(type) {
		case *pgproto3.CopyData:
			err = f.receive(ctx, message.Data)
		case *pgproto3.ErrorResponse:
			err = f.explain(ctx, pgconn.ErrorResponseToPgError(message))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server has ended the stream, as it does when it shuts down")
		case nil:
			if errors.Is(err, os.ErrDeadlineExceeded) {
				err = errors.New("the server has stopped answering")
			}
			err = fmt.Errorf("reading the slot %s: %w", f.slot, err)
		}
		if err != nil {
			stop()
			_ = conn.Conn().Close() // hangUp's goodbye must not meet a reply
			return err
		}
	}
}

// explain tells a failure that loses changes from one that passes.
func (f *follower) explain(ctx context.Context, err error) error {
	if failedWith(err, noObject, notInThatMode) {
		if _, lost := f.holds(ctx, f.at); lost != nil {
			return lost
		} else if failedWith(err, noObject) {
			return f.lostPublication()
		}
	}
	return fmt.Errorf("reading the slot %s: %w", f.slot, classify(err))
}

// reply acknowledges what is stored and keeps the connection alive, also while the receiver stalls. It only
// writes, as the stream only reads, so the two share nothing of the connection.
func (f *follower) reply(ctx context.Context, conn *pgconn.PgConn, confirmed position, patience time.Duration) {
	tick := time.NewTicker(min(time.Second, patience/4))
	defer tick.Stop()
	reads, heard := uint64(0), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-f.wantKeepalive:
		}
		if now := f.reads.Load(); now != reads || now%2 == 0 {
			reads, heard = now, time.Now()
		} else if time.Since(heard) > max(patience, time.Minute) {
			_ = conn.Conn().SetReadDeadline(heard)
		}
		if stored := f.stored.Load(); stored != nil && stored.system == confirmed.system && stored.since == confirmed.since {
			confirmed.lsn = max(confirmed.lsn, stored.lsn)
		}
		if pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(confirmed.lsn), ReplyRequested: true}) != nil {
			return // the stream meets the same failure
		}
	}
}

var errMalformed = errors.New("the server sent a change that cannot be read")

func (f *follower) receive(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil || f.id != "" {
			return err
		}
		return f.reach(ctx, uint64(keepalive.ServerWALEnd))
	} else if len(data) == 0 || data[0] != pglogrepl.XLogDataByteID {
		return errMalformed
	}
	logged, err := pglogrepl.ParseXLogData(data[1:])
	if data = logged.WALData; err != nil || len(data) == 0 {
		return errMalformed
	}
	switch kind := pglogrepl.MessageType(data[0]); kind {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return f.row(ctx, kind, data[1:])
	case pglogrepl.MessageTypeBegin:
		var begin pglogrepl.BeginMessage
		err = begin.Decode(data[1:])
		f.transaction = transaction{id: strconv.FormatUint(uint64(begin.FinalLSN), 16), xid: begin.Xid, time: begin.CommitTime.UnixMilli()}
		return err
	case pglogrepl.MessageTypeCommit:
		var commit pglogrepl.CommitMessage
		if err := commit.Decode(data[1:]); err != nil {
			return err
		}
		f.transaction = transaction{}
		return f.reach(ctx, uint64(commit.TransactionEndLSN))
	}
	message, err := pglogrepl.Parse(data)
	switch message := message.(type) {
	case *pglogrepl.RelationMessage:
		f.noteRelation(message)
	case *pglogrepl.TypeMessage:
		f.typeNames[message.DataType] = message
	case *pglogrepl.TruncateMessage:
		return f.truncate(ctx, message.RelationIDs)
	case *pglogrepl.LogicalDecodingMessage:
		if message.Prefix == markPrefix && string(message.Content) == f.slot {
			signal(f.wantPoll)
		}
		f.echo = f.echo || f.Env.TwoWay && message.Transactional && message.Prefix == connectors.WriterMark && f.steps == 0
	}
	return err
}

// reach moves on to a place between transactions, and gives the catalog if it was read there.
func (f *follower) reach(ctx context.Context, lsn uint64) (err error) {
	f.at.lsn = max(f.at.lsn, lsn)
	again := false
	for {
		if f.pending == nil {
			select {
			case f.pending = <-f.polls:
			default:
			}
		}
		if f.pending == nil || f.pending.due > f.at.lsn {
			break
		}
		if err := f.tell(); err != nil { // so that no transaction is read again with a later shape known
			return err
		}
		stale, err := f.apply(ctx, f.pending)
		if err != nil {
			return err
		}
		again, f.pending = again || stale, nil
	}
	if err = f.tell(); err == nil && again {
		return errAgain
	}
	return err
}

func (f *follower) tell() error {
	if f.at == f.told {
		return nil
	}
	f.told = f.at
	return f.to.Reached(f.at.spell())
}

// step starts on the transaction's next row or truncated table.
func (f *follower) step() {
	f.index = f.steps * eventsPerStep
	f.steps++
}

// give hands on an event about a table. Inside a transaction it comes before the present step's own.
func (f *follower) give(event connectors.LogEvent) error {
	if f.id != "" {
		f.index++
		event.Transaction, event.Index, event.Time = f.id, f.index, f.time
	}
	return f.to.Take(&event)
}
