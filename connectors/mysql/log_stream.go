package mysql

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	driver "github.com/go-sql-driver/mysql"
	"github.com/klauspost/compress/zstd"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

const (
	heartbeatEvery = 250 * time.Millisecond
	// silenceLimit also allows for the server's search of a file for a GTID, in which it sends nothing.
	silenceLimit = 30 * time.Second
	// keptBuffer is the most that is kept of a buffer that one large event has grown.
	keptBuffer = 16 << 20
	headerSize = replication.EventHeaderSize
)

var little = binary.LittleEndian

// event is a binlog event without its checksum.
type event []byte

func (e event) kind() replication.EventType { return replication.EventType(e[4]) }
func (e event) seconds() uint32             { return little.Uint32(e) }
func (e event) serverID() uint32            { return little.Uint32(e[5:]) }
func (e event) end() uint32                 { return little.Uint32(e[13:]) }
func (e event) body() []byte                { return e[headerSize:] }

// stream is a connection on which the server sends its log. The library's BinlogSyncer is not used: it reads
// on a goroutine of its own, unpacks a compressed transaction whole, and when it is closed it kills a
// connection by an ID that may be another's after a restart.
type stream struct {
	conn  *client.Conn
	close func()
	// place is past the last event.
	place
	born uint32
	// size is the bytes that the last event has in its file.
	size int64
	// format describes the events, and parser has read it.
	format      event
	parser      *replication.BinlogParser
	checksummed bool
	packet      []byte
	// packed gives the rest of a compressed transaction, if unpacking is set.
	packed    *zstd.Decoder
	unpacking bool
	unpacked  []byte
}

// watchedConn fails a read for which nothing comes. The time between reads does not count.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silenceLimit)) // the read fails too
	return c.Conn.Read(p)
}

func (l *binlog) connect(ctx context.Context, withTLS bool) (*stream, error) {
	config := l.db.config
	dial := config.DialFunc
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	dialling, cancel := context.WithTimeout(ctx, sqlsink.ConnectTimeout)
	defer cancel()
	raw, err := dial(dialling, config.Net, config.Addr)
	if err != nil {
		return nil, err
	}
	s, hangUp := &stream{parser: replication.NewBinlogParser()}, func() { _ = raw.Close() }
	stop := context.AfterFunc(ctx, hangUp)
	s.close = func() {
		stop()
		if hangUp(); s.packed != nil {
			s.packed.Close()
		}
	}
	dialled := func(context.Context, string, string) (net.Conn, error) { return watchedConn{raw}, nil }
	s.conn, err = client.ConnectWithDialer(ctx, config.Net, config.Addr, config.User, config.Passwd, "", dialled, func(c *client.Conn) error {
		if withTLS {
			c.SetTLSConfig(config.TLS)
		}
		return nil
	})
	if err == nil {
		s.conn.EnableReadBuffering(64 << 10)
		return s, nil
	}
	if s.close(); withTLS && config.AllowFallbackToPlaintext && strings.Contains(err.Error(), "does not support TLS") {
		return l.connect(ctx, false)
	}
	return nil, classifyStream(err)
}

// dump asks for the log from a set of GTIDs, or else from a place. With no replica ID it ends where the log does.
func (l *binlog) dump(ctx context.Context, from place, executed *gtids, replicaID uint32) (*stream, error) {
	if executed == nil && from.offset > math.MaxUint32 {
		return nil, lost("the position is more than 4 GB into %s, where the server cannot start", from.file)
	}
	s, err := l.connect(ctx, l.db.config.TLS != nil)
	if err != nil {
		return nil, err
	}
	// The server would drop a reader that takes nothing for a minute, as when the topic's brokers are down.
	setting := fmt.Sprintf("SET net_write_timeout = 31536000, @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@mariadb_slave_capability = 4, @master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d", heartbeatEvery)
	var flags uint16
	if replicaID == 0 {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	command := make([]byte, 4) // the packet's header
	if executed != nil && executed.set != nil {
		set := executed.whole().Encode()
		command = little.AppendUint32(little.AppendUint16(append(command, gomysql.COM_BINLOG_DUMP_GTID), flags), replicaID)
		command = little.AppendUint64(little.AppendUint32(command, 0), firstOffset) // no file
		command = append(little.AppendUint32(command, uint32(len(set))), set...)
	} else {
		if executed != nil {
			from = place{offset: firstOffset}
			setting += fmt.Sprintf(", @slave_connect_state = '%s', @slave_gtid_strict_mode = 1", executed.appendTo(nil))
		}
		command = little.AppendUint16(little.AppendUint32(append(command, gomysql.COM_BINLOG_DUMP), uint32(from.offset)), flags)
		command = append(little.AppendUint32(command, replicaID), from.file...)
	}
	if _, err = s.conn.Execute(setting); err == nil {
		s.conn.ResetSequence()
		err = s.conn.WritePacket(command)
	}
	if err != nil {
		s.close()
		return nil, classifyStream(err)
	}
	return s, nil
}

func classifyStream(err error) error {
	failure, refused := errors.AsType[*gomysql.MyError](err)
	switch {
	case !refused:
		return fmt.Errorf("the connection for the binlog failed: %w", err)
	case failure.Code != gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return classify(&driver.MySQLError{Number: failure.Code, Message: failure.Message})
	case strings.Contains(failure.Message, "same server_"):
		return fmt.Errorf("another reader with this connector's server ID has connected: %s", failure.Message)
	case strings.Contains(failure.Message, "max_allowed_packet"):
		return connectors.TargetFault(errors.New(failure.Message))
	}
	return lost("the server cannot give its binlog from the stored position: %s", failure.Message)
}

// next gives an event that lasts until the next call, or io.EOF.
func (s *stream) next() (event, error) {
	if s.unpacking {
		if e, err := s.unpack(); s.unpacking {
			return e, err
		}
	}
	if cap(s.packet) > keptBuffer {
		s.packet = nil
	}
	var err error
	switch s.packet, err = s.conn.ReadPacketReuseMem(s.packet[:0]); {
	case err != nil:
		return nil, classifyStream(err)
	case len(s.packet) > 0 && s.packet[0] == gomysql.ERR_HEADER:
		return nil, classifyStream(s.conn.HandleErrorPacket(s.packet))
	case len(s.packet) > 0 && s.packet[0] == gomysql.EOF_HEADER:
		return nil, io.EOF
	case len(s.packet) <= headerSize:
		return nil, errors.New("the server sent a binlog event that is too short")
	}
	e := event(s.packet[1:])
	if s.size = int64(len(e)); e.kind() == replication.FORMAT_DESCRIPTION_EVENT {
		return e, s.describe(e)
	}
	if s.checksummed {
		size := len(e) - replication.BinlogChecksumLength
		if crc32.ChecksumIEEE(e[:size]) != little.Uint32(e[size:]) {
			return nil, fmt.Errorf("the binlog event after %s:%d has a wrong checksum", s.file, s.offset)
		}
		e = e[:size]
		little.PutUint32(e[9:], uint32(size))
	}
	if e.kind() == replication.ROTATE_EVENT {
		if file := string(e.body()[8:]); file != s.file {
			s.file, s.born = file, 0
		}
		s.offset = int64(little.Uint64(e.body()))
	} else if e.end() != 0 {
		// A header has only the low bits, and one transaction can take a file past them.
		s.offset += int64(max(int32(e.end()-uint32(s.offset)), 0))
	}
	if e.kind() == replication.TRANSACTION_PAYLOAD_EVENT {
		if err := s.open(e.body()); err != nil {
			return nil, err
		}
		return s.next()
	}
	return e, nil
}

func (s *stream) describe(e event) error {
	s.format, s.born = bytes.Clone(e), e.seconds()
	algorithm := &s.format[len(e)-replication.BinlogChecksumLength-1]
	s.checksummed, *algorithm = *algorithm == byte(replication.BINLOG_CHECKSUM_ALG_CRC32), byte(replication.BINLOG_CHECKSUM_ALG_OFF)
	s.offset = max(s.offset, int64(e.end()))
	_, err := s.parser.Parse(s.format)
	return err
}

// open starts on a compressed transaction, which follows fields of type, length and value.
func (s *stream) open(payload []byte) (err error) {
	for payload[0] != replication.OTW_PAYLOAD_HEADER_END_MARK {
		payload = payload[2+payload[1]:]
	}
	if s.packed == nil {
		if s.packed, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	s.unpacking = true
	return s.packed.Reset(bytes.NewReader(payload[1:]))
}

func (s *stream) unpack() (event, error) {
	if cap(s.unpacked) > keptBuffer {
		s.unpacked = nil
	}
	s.unpacked = append(s.unpacked[:0], make([]byte, headerSize)...)
	_, err := io.ReadFull(s.packed, s.unpacked)
	if s.unpacking = !errors.Is(err, io.EOF); err == nil {
		s.unpacked = append(s.unpacked, make([]byte, little.Uint32(s.unpacked[9:])-headerSize)...)
		_, err = io.ReadFull(s.packed, s.unpacked[headerSize:])
	}
	if err != nil && s.unpacking {
		return nil, fmt.Errorf("unpacking the transaction before %s:%d: %s", s.file, s.offset, err.Error())
	}
	return s.unpacked, nil
}

// birth gives the time at which a file was begun.
func (l *binlog) birth(ctx context.Context, file string) (uint32, error) {
	s, err := l.dump(ctx, place{file, firstOffset}, nil, 0)
	if err != nil {
		return 0, err
	}
	defer s.close()
	for s.format == nil && err == nil {
		_, err = s.next()
	}
	return s.born, err
}

// countAfter counts the transactions past a place, up to more than a server commits at once.
func (l *binlog) countAfter(ctx context.Context, from place) (count int, err error) {
	s, err := l.dump(ctx, from, nil, 0)
	if err != nil {
		return 0, err
	}
	defer s.close()
	for count < 100_000 {
		if e, err := s.next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		} else if e.kind() == replication.ANONYMOUS_GTID_EVENT {
			count++
		}
	}
	return count, nil
}
