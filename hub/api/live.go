package api

import (
	"net/http"

	"github.com/sinkhub/sinkhub/hub"
)

// The endpoints of a connector that follows a database's change log.
var (
	Recopy = define(Route{Method: http.MethodPost, Path: "connectors/{name}/recopy", Summary: "Plan a new copy of a live connector's tables, or with apply ask for it"},
		(*hub.Hub).Recopy)
	Cutover = define(Route{Method: http.MethodPost, Path: "connectors/{name}/cutover", Summary: "Catch up, verify, set the target's counters, and say whether it is safe to switch"},
		(*hub.Hub).Cutover)
)
