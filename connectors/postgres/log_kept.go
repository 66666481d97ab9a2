package postgres

import (
	"fmt"
	"net"
	"strconv"

	"github.com/sinkhub/sinkhub/connectors"
)

// Keeps implements connectors.Keeper.
func (l *walLog) Keeps() connectors.Kept {
	config := l.reader.config
	kept := connectors.Kept{
		Server: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database,
		What:   "the slot " + l.slot, Drop: fmt.Sprintf("SELECT pg_drop_replication_slot(%s);", plainLiteral(l.slot)),
	}
	if l.ownsPublication() {
		kept.Drop += " DROP PUBLICATION IF EXISTS " + l.slot + ";"
	}
	return kept
}
