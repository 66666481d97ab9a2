package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// oldestVersion is the first whose pgoutput sends logical messages.
const oldestVersion = 140000

type findings []connectors.Finding

func (f *findings) fault(fix, format string, args ...any) {
	*f = append(*f, connectors.Finding{Fault: true, Fix: fix, Text: fmt.Sprintf(format, args...)})
}

func (f *findings) warn(fix, format string, args ...any) {
	*f = append(*f, connectors.Finding{Fix: fix, Text: fmt.Sprintf(format, args...)})
}

// blocking makes an error of the first fault.
func blocking(found findings) error {
	for _, finding := range found {
		if finding.Fault && finding.Fix != "" {
			return connectors.TargetFault(fmt.Errorf("%s. Fix: %s", finding.Text, finding.Fix))
		} else if finding.Fault {
			return connectors.TargetFault(errors.New(finding.Text))
		}
	}
	return nil
}

func (l *walLog) Check(ctx context.Context) ([]connectors.Finding, error) {
	found, readable, err := l.serverFindings(ctx)
	if err != nil || !readable {
		return found, err
	}
	catalog, err := l.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	tables := l.tableFindings(catalog)
	// Only Follow unpublishes, and a fault would keep it from running. It then blocks on these same findings.
	for _, table := range slices.AppendSeq(slices.Clone(catalog.tables), maps.Values(catalog.unfollowed)) {
		if l.ownsPublication() && table.Listed != 0 && catalog.failsWrites(table) {
			for i := range tables {
				tables[i].Fault = false
			}
			found.warn(l.alteration("DROP", table.relation), "%s is published and has lost its replica identity, so the server refuses its updates "+
				"and deletes. The connector will unpublish it, and then block", table.shape.Name())
		}
	}
	return append(found, tables...), nil
}

const serverQuery = `SELECT current_setting('wal_level'), pg_is_in_recovery(), current_user::text, current_database()::text,
  (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = session_user),
  has_database_privilege(current_database(), 'CREATE') OR EXISTS (SELECT FROM pg_publication WHERE pubname = $1),
  current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1),
  current_setting('max_wal_senders')::int,
  (SELECT count(*) FROM pg_stat_replication WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active_pid = pid)),
  current_setting('max_slot_wal_keep_size'), current_setting('synchronous_standby_names'), current_setting('application_name')`

var standbyName = regexp.MustCompile(`"[^"]*"|[^\s,()"]+`)

// serverFindings also reports whether the catalog is one that can be read.
func (l *walLog) serverFindings(ctx context.Context) (found findings, readable bool, err error) {
	var (
		level, account, database, kept, standbys, application string
		standby, replicates, creates                          bool
		version, slots, slotsUsed, senders, sendersUsed       int
	)
	err = l.read(ctx, func(ctx context.Context, s *server) error {
		if err := s.conn.QueryRow(ctx, "SELECT current_setting('server_version_num')::int").Scan(&version); err != nil || version < oldestVersion {
			return err
		}
		return s.conn.QueryRow(ctx, serverQuery, l.slot).
			Scan(&level, &standby, &account, &database, &replicates, &creates, &slots, &slotsUsed, &senders, &sendersUsed, &kept, &standbys, &application)
	})
	if err != nil {
		return nil, false, err
	} else if version < oldestVersion {
		found.fault("", "the server is PostgreSQL %d, and following changes needs %d or later. Upgrade it, or use read: full", version/10000, oldestVersion/10000)
		return found, false, nil
	}
	const restart = "; -- then restart the server"
	if standby {
		found.fault("", "the server is a standby, where no table can be published and a copy may lag behind the log. Give the primary's url")
	}
	if level != "logical" {
		found.fault("ALTER SYSTEM SET wal_level = logical"+restart, "wal_level is %s, so the log does not say which rows changed", level)
	}
	if slotsUsed >= slots {
		found.fault(fmt.Sprint("ALTER SYSTEM SET max_replication_slots = ", slots+10, restart), "no replication slot is free: max_replication_slots is %d", slots)
	}
	if sendersUsed >= senders {
		found.fault(fmt.Sprint("ALTER SYSTEM SET max_wal_senders = ", senders+10, restart), "no WAL sender is free: max_wal_senders is %d", senders)
	}
	if !replicates && !l.mayReplicate(ctx) {
		found.fault("ALTER ROLE "+quote.Name(account)+" REPLICATION", "the account %s may not read the log", account)
	}
	if !creates && l.ownsPublication() {
		found.fault("GRANT CREATE ON DATABASE "+quote.Name(database)+" TO "+quote.Name(account),
			"the account %s may not create a publication. Let it, or name one that the tables' owner has made under publication", account)
	}
	if slices.ContainsFunc(standbyName.FindAllString(standbys, -1), func(name string) bool {
		return strings.Trim(name, `"`) == "*" || strings.EqualFold(strings.Trim(name, `"`), application)
	}) {
		found.fault("ALTER SYSTEM SET synchronous_standby_names = '<the standbys, by name>'; SELECT pg_reload_conf()",
			"synchronous_standby_names is %s, so the server could take the hub for a standby and make the application's commits wait for it", standbys)
	}
	if kept == "-1" {
		found.warn("ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf()",
			"max_slot_wal_keep_size has no limit, so WAL can fill the server's disk while the hub is stopped")
	}
	return found, true, nil
}

// mayReplicate asks the server, as managed services give the right through roles of their own.
func (l *walLog) mayReplicate(ctx context.Context) bool {
	conn, err := l.replicate(ctx)
	if err == nil {
		hangUp(conn)
	}
	return !failedWith(err, noRight)
}

func (l *walLog) tableFindings(c *walCatalog) (found findings) {
	p, name := c.publication, quote.Name(l.publication)
	switch {
	case p.OID == 0 && !l.ownsPublication():
		var tables []string
		for _, table := range c.tables {
			tables = append(tables, "ONLY "+table.sql())
		}
		found.fault(fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true)", name, strings.Join(tables, ", ")),
			"there is no publication %s. Create it once each table has a replica identity", name)
	case p.OID != 0 && !p.AllChanges:
		found.fault("ALTER PUBLICATION "+name+" SET (publish = 'insert, update, delete, truncate')", "the publication %s leaves out some kinds of change", name)
	}
	for _, table := range c.tables {
		found = append(found, l.findingsOf(c, table)...)
	}
	return found
}

// findingsOf has no fault if the table can be followed, and can be published with no harm to the application.
func (l *walLog) findingsOf(c *walCatalog, t *walTable) (found findings) {
	name, account := t.shape.Name(), quote.Name(c.account)
	if t.Inherited && len(l.Named()) > 0 {
		found.fault("", "%s is read with the tables that inherit from it, whose changes are logged apart. Select them all with the setting tables", name)
		return found
	}
	if !t.Readable {
		found.fault(fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s", quote.Name(t.Schema), account, t.sql()), "the account may not read %s", name)
	}
	if t.Hidden {
		found.fault("ALTER ROLE "+account+" BYPASSRLS", "row security hides rows of %s from a copy, and not from the log", name)
	}
	if len(t.shape.Columns) == 0 {
		found.fault("", "%s has no columns. Give it one, or list it under exclude", name)
	}
	for _, part := range t.leaves() {
		if part.Kind == "f" {
			found.fault("", "%s has the foreign partition %s, whose changes are not in this server's log. List it under exclude, and select its other partitions", name, part.Name)
		} else if part.Unlogged {
			found.fault("ALTER TABLE "+part.sql()+" SET LOGGED", "%s is unlogged, so its changes are not in the log. Log it, or list %s under exclude", c.named(part).Name(), name)
		}
	}
	if generated := t.generated(); len(generated) > 0 {
		found.warn("", "the log has no generated columns, so %s is copied and followed without %s. Generate them at the target too", name, strings.Join(generated, ", "))
	}
	return slices.Concat(found, l.identityFindings(c, t), l.publicationFindings(c, t))
}

func (r *relation) generated() (names []string) {
	for _, a := range r.details.attributes {
		if a.Generated {
			names = append(names, a.Name)
		}
	}
	return names
}

// identity lists the columns by which the log names a row, unless it gives all of them.
func (r *relation) identity() []string {
	switch d := &r.details; {
	case r.Identity == "d" && d.Primary && !d.Deferrable:
		return d.Key
	case r.Identity == "i":
		return d.IdentityKey
	}
	return nil
}

// generatedInIdentity reports whether this is one of the tables that version 18 refuses to update once they are published.
func (c *walCatalog) generatedInIdentity(r *relation) bool {
	return c.version >= 180000 && slices.ContainsFunc(r.generated(), func(name string) bool { return r.Identity == "f" || slices.Contains(r.identity(), name) })
}

// failsWrites reports whether the server refuses updates and deletes of the table while it is published.
func (c *walCatalog) failsWrites(t *walTable) bool {
	return slices.ContainsFunc(t.leaves(), func(part *relation) bool {
		return part.Identity != "f" && len(part.identity()) == 0 || c.generatedInIdentity(part)
	})
}

func (l *walLog) identityFindings(c *walCatalog, t *walTable) (found findings) {
	name, key := t.shape.Name(), t.shape.Key
	addKey := "ALTER TABLE " + t.sql() + " ADD PRIMARY KEY (<columns>)"
	switch {
	case len(key) < len(t.details.Key):
		found.fault("", "the key of %s has a generated column, which is not in the log. Give it another key, or list it under exclude", name)
	case t.details.Deferrable:
		found.fault(fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s, ADD PRIMARY KEY (%s)", t.sql(), quote.Name(t.details.KeyIndex), quotedList(key)),
			"the primary key of %s is deferrable, so two rows may share it for a time and their changes cannot be told apart", name)
	case len(key) == 0 && l.Keyless != "log":
		return l.KeyFault(t.shape, addKey)
	case t.Kind == "p" && !t.details.Primary && l.ownsPublication():
		found.fault(addKey, "%s has no primary key, so the server would refuse updates and deletes in each new partition once it is published", name)
	}
	if len(found) > 0 {
		return found
	}
	for _, part := range t.family() {
		fix, of := "ALTER TABLE "+part.sql()+" REPLICA IDENTITY ", c.named(part).Name()
		switch {
		case part != t.relation && part.Kind != "r":
		case c.generatedInIdentity(part):
			found.fault(fix+"DEFAULT", "the replica identity of %s has a generated column, so the server would refuse its updates and deletes once it is published", of)
		case part.Identity == "f":
		case l.Env.TwoWay:
			found.fault(fix+"FULL", "the log of %s lacks each row's former values, by which a two-way pair tells conflicts", of)
		case len(key) == 0:
			found.fault(fix+"FULL", "%s has no key, so the log must name its rows by all their values", of)
		case covers(part.identity(), key):
		case t.details.Primary:
			found.fault(fix+"DEFAULT", "the replica identity of %s lacks its primary key, so the log cannot say which row is updated or deleted", of)
		default:
			found.fault(fix+"USING INDEX "+quote.Name(part.details.KeyIndex), "%s has no replica identity, so the log cannot say which row is updated or deleted", of)
		}
	}
	return found
}

func quotedList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote.Name(name)
	}
	return strings.Join(quoted, ", ")
}

func (l *walLog) publicationFindings(c *walCatalog, t *walTable) (found findings) {
	name, p, publication := t.shape.Name(), c.publication, quote.Name(l.publication)
	asAncestor := c.hasAncestor(t.relation, func(r *relation) bool {
		return c.byOID[r.OID] != nil || !l.ownsPublication() && p.ViaRoot && c.stamp(r) != ""
	})
	switch {
	case asAncestor:
		found.fault("", "the changes of the partition %s are published as its parent's. Select only the parent", name)
	case l.ownsPublication() && !t.Owned && t.Listed == 0:
		found.fault(fmt.Sprintf("GRANT <the owner of %s> TO %s", t.sql(), quote.Name(c.account)),
			"only the owner of %s may publish it. Give the account that role, or name a publication that the owner has made under publication", name)
	case p.OID == 0:
	case t.Filtered:
		found.fault(l.alteration("DROP", t.relation)+"; "+l.alteration("ADD", t.relation), "the publication %s has only some rows or columns of %s", publication, name)
	case t.Kind == "p" && !p.ViaRoot:
		found.fault("ALTER PUBLICATION "+publication+" SET (publish_via_partition_root = true)", "the publication %s gives the partitions of %s as tables of their own", publication, name)
	case !l.ownsPublication() && c.stamp(t.relation) == "":
		found.fault(l.alteration("ADD", t.relation), "the publication %s does not list %s. Add it once it has a replica identity, or list it under exclude", publication, name)
	}
	return found
}
