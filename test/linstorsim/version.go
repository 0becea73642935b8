package linstorsim

import (
	"fmt"
)

// DefaultVersion is the server release that is imitated unless Options say otherwise.
const DefaultVersion = "1.34.0"

// release is a version number in a form that compares: 1.32.1 is 1_032_001.
type release int

// The releases that changed what is simulated.
const (
	sinceBalancer          release = 1_026_000
	sinceKeepTiebreaker    release = 1_028_000
	sinceReplicationStates release = 1_031_000
	sinceNodeTakesSnapshot release = 1_032_000
	sinceTiebreakerFix     release = 1_032_001
	sinceEvacuateTargets   release = 1_033_000
	sinceBlockSize         release = 1_033_000
	sinceSnapshotCopies    release = 1_033_000
	sinceNullToggleBody    release = 1_033_003
	sinceClients           release = 1_034_000
	sinceToggleRetry       release = 1_034_000
	sinceToggleKeepsPort   release = 1_034_000
	sinceMinThinFreeSpace  release = 1_034_000
)

// onlyFirstUpToDate is the one release in which a new thin replica does not start UpToDate.
const onlyFirstUpToDate release = 1_033_002

func parseRelease(version string) release {
	var major, minor, patch release
	// What does not scan stays zero, which is the oldest.
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	return major*1_000_000 + minor*1_000 + patch
}

func (r release) restAPI() string {
	switch {
	case r >= 1_034_000:
		return "1.28.0"
	case r >= 1_033_000:
		return "1.27.0"
	case r >= 1_032_000:
		return "1.26.0"
	case r >= 1_031_000:
		return "1.25.0"
	case r >= 1_028_000:
		return "1.23.0"
	case r >= 1_026_000:
		return "1.21.0"
	default:
		return "1.15.0"
	}
}
