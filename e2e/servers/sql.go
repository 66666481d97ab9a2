package servers

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // the "mysql" driver
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
)

// SQLServer is a running MariaDB, MySQL or PostgreSQL. Its time zone is +05:30, so that a zone mistake shows.
type SQLServer struct {
	*Server
	Addr   string // host:port
	Scheme string // mysql or postgres

	databases atomic.Int64
}

// Database is an empty database of a test's own.
type Database struct {
	URL    string  // as a definition gives it, for the server's superuser, who has no password
	DB     *sql.DB // in a UTC session
	Name   string
	Server *SQLServer
}

var sharedMariaDB, sharedMySQL, sharedPostgreSQL Shared[*SQLServer]

// MariaDB returns a new database on the package's MariaDB.
func MariaDB(t T) *Database {
	t.Helper()
	return sharedMariaDB.Get(func() *SQLServer { return StartMariaDB(t) }).NewDatabase(t)
}

// MySQL returns a new database on the package's MySQL.
func MySQL(t T) *Database {
	t.Helper()
	return sharedMySQL.Get(func() *SQLServer { return StartMySQL(t) }).NewDatabase(t)
}

// PostgreSQL returns a new database on the package's PostgreSQL.
func PostgreSQL(t T) *Database {
	t.Helper()
	return sharedPostgreSQL.Get(func() *SQLServer { return StartPostgreSQL(t) }).NewDatabase(t)
}

// StartMariaDB starts a private server, which the caller may Stop and Start. Options go last on its command line.
func StartMariaDB(t T, options ...string) *SQLServer {
	t.Helper()
	program := Program(t, "mariadbd", "mariadb-server")
	s, base := newMySQLFamily(t)
	s.Run(t, append(append([]string{Program(t, "mariadb-install-db", "mariadb-server")}, base...),
		"--auth-root-authentication-method=normal", "--skip-test-db")...)
	s.startMySQLFamily(t, program, base, append([]string{"--feedback=OFF"}, options...))
	return s
}

// StartMySQL is StartMariaDB for Oracle's MySQL.
func StartMySQL(t T, options ...string) *SQLServer {
	t.Helper()
	// Not from PATH: Debian's mysqld is MariaDB.
	program := filepath.Join(Conda(t, "mysql-server"), "bin", "mysqld")
	s, base := newMySQLFamily(t)
	s.Run(t, append(append([]string{program}, base...), "--initialize-insecure")...)
	s.startMySQLFamily(t, program, base, append([]string{"--mysqlx=OFF", "--skip-log-bin"}, options...))
	return s
}

func newMySQLFamily(t T) (s *SQLServer, base []string) {
	s = &SQLServer{Server: New(t, false), Scheme: "mysql"}
	base = []string{"--no-defaults", "--datadir=" + s.Dir + "/data", "--tmpdir=" + s.Dir}
	if os.Geteuid() == 0 {
		base = append(base, "--user=root")
	}
	return s, base
}

func (s *SQLServer) startMySQLFamily(t T, program string, base, options []string) {
	t.Helper()
	port := FreePort(t)
	command := append(append([]string{program}, base...),
		"--socket="+s.Dir+"/s.sock", "--pid-file="+s.Dir+"/pid", "--bind-address=127.0.0.1", fmt.Sprint("--port=", port),
		"--character-set-server=utf8mb4", "--default-time-zone=+05:30", "--max-connections=500")
	s.start(t, port, append(command, options...))
}

// StartPostgreSQL is StartMariaDB for PostgreSQL.
func StartPostgreSQL(t T, options ...string) *SQLServer {
	t.Helper()
	initdb := Program(t, "initdb", "postgresql")
	s := &SQLServer{Server: New(t, true), Scheme: "postgres"}
	s.StopSignal = syscall.SIGINT // SIGTERM would wait for clients to leave
	s.Run(t, initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	port := FreePort(t)
	s.start(t, port, append([]string{
		filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", s.Dir,
		"--fsync=off", "--timezone=Asia/Kolkata", "--max_connections=300",
	}, options...))
	return s
}

func (s *SQLServer) start(t T, port int, command []string) {
	t.Helper()
	s.Addr, s.Command = Loopback(port), command
	s.Ready = func() error { return s.exec("SELECT 1") }
	s.Start(t)
}

func (s *SQLServer) url(addr, database string) string {
	address := url.URL{Scheme: s.Scheme, User: url.User("root"), Host: addr, Path: "/" + database}
	if s.Scheme == "postgres" {
		address.User, address.RawQuery = url.User("postgres"), "sslmode=disable"
	}
	return address.String()
}

func (s *SQLServer) open(database string) (*sql.DB, error) {
	if s.Scheme == "postgres" {
		return sql.Open("pgx", s.url(s.Addr, database)+"&timezone=UTC")
	}
	return sql.Open("mysql", fmt.Sprintf("root@tcp(%s)/%s?multiStatements=true&time_zone=%s", s.Addr, database, url.QueryEscape("'+00:00'")))
}

func (s *SQLServer) exec(statement string) error {
	db, err := s.open("")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}

// NewDatabase creates an empty database, which lasts as long as the server.
func (s *SQLServer) NewDatabase(t T) *Database {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	must(t, s.exec("CREATE DATABASE "+name))
	db, err := s.open(name)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return &Database{URL: s.url(s.Addr, name), DB: db, Name: name, Server: s}
}

// URLVia is URL with another address, such as a proxy's, in place of the server's.
func (d *Database) URLVia(addr string) string { return d.Server.url(addr, d.Name) }

// Exec runs a statement that must succeed.
func (d *Database) Exec(t T, statement string, args ...any) {
	t.Helper()
	if _, err := d.DB.Exec(statement, args...); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

var loggedMariaDB, loggedMySQL, loggedPostgreSQL Shared[*SQLServer]

// The options that give a server a change log that the hub can follow.
var (
	BinlogOptions = []string{"--log-bin=binlog", "--server-id=1", "--binlog-format=ROW", "--binlog-row-metadata=FULL", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2"}
	WALOptions    = []string{"--wal_level=logical", "--max_replication_slots=100", "--max_wal_senders=100"}
)

// LoggedMariaDB returns a new database on the package's MariaDB that has a binlog.
func LoggedMariaDB(t T) *Database {
	t.Helper()
	return loggedMariaDB.Get(func() *SQLServer { return StartMariaDB(t, BinlogOptions...) }).NewDatabase(t)
}

// LoggedMySQL is LoggedMariaDB for Oracle's MySQL.
func LoggedMySQL(t T) *Database {
	t.Helper()
	return loggedMySQL.Get(func() *SQLServer { return StartMySQL(t, BinlogOptions...) }).NewDatabase(t)
}

// LoggedPostgreSQL is LoggedMariaDB for PostgreSQL.
func LoggedPostgreSQL(t T) *Database {
	t.Helper()
	return loggedPostgreSQL.Get(func() *SQLServer { return StartPostgreSQL(t, WALOptions...) }).NewDatabase(t)
}
