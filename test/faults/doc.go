// Package faults holds the suites that disturb decant in the rig: sweeps that fail each request of a run in turn,
// and seeded random worlds.
//
// DECANT_WORLDS sets how many random worlds run (default 200), and DECANT_SEED the seed of the first (default 1).
package faults
