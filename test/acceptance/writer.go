package acceptance

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A volume starts with random data, so that a copy has something to carry. Each write then gets a block of its own,
// so that no later write hides the loss of an earlier one.
const (
	blockSize  = 4096
	fillBlocks = 2048
	allBlocks  = 14336
	// writePeriod is a little less than a writer's pause, which is short enough for a loss of one second to show.
	writePeriod = time.Second / 2
)

// The programs are in Perl, which starts no process for a write, and use only modules that its smallest package has.
const (
	checksumFunction = `sub checksum { my $h = 2166136261; $h = (($h ^ $_) * 16777619) & 0xffffffff for unpack "N*", $_[0]; $h }
`
	// The writer holds a lock on its log for as long as it has the device open, and ends when its ticket is removed.
	writerProgram = checksumFunction + `use Fcntl qw(:DEFAULT :flock);
my ($path, $name, $block, $end) = @ARGV;
sysopen my $log, "$name.log", O_WRONLY | O_CREAT | O_APPEND | O_SYNC or die "$name.log: $!\n";
flock $log, LOCK_EX | LOCK_NB or exit !-e "$name.ticket";
sysopen my $device, $path, O_RDWR | O_SYNC or die "opening $path: $!\n";
open my $ticket, ">", "$name.ticket" or die "$name.ticket: $!\n";
defined(my $child = fork) or die "fork: $!\n";
exit if $child;
open $_, ">", "/dev/null" for *STDOUT, *STDERR;
while (select(undef, undef, undef, 0.55), -e "$name.ticket") {
	my $data = pack "N*", map { rand 2**32 } 1 .. 1024;
	$! = 28;
	my $synced = $block < $end && sysseek($device, $block * 4096, 0) && syswrite($device, $data) == 4096;
	syswrite $log, $synced ? "wrote $block " . checksum($data) . "\n" : "failed $block $!\n";
	$block++;
}
close $device;`
	readerProgram = checksumFunction + `my $block = $ARGV[0];
print $block++, " ", checksum($data), "\n" while read(STDIN, $data, 4096) == 4096;`
)

// startWriter returns once the device is open, which makes DRBD Primary. It does nothing if the writer runs already.
func (s shell) startWriter(ctx context.Context, node string, v *volume) error {
	// No writer makes more than one write in a period, so this is past all that the earlier ones have written.
	first := fillBlocks + int(time.Since(v.created)/writePeriod) + 1
	_, err := s.run(ctx, node, `mkdir -p "$dir"; setsid -w perl -e "$1" "$2" "$dir/$3" "$4" "$5" </dev/null`,
		writerProgram, v.device, v.ResourceName(), strconv.Itoa(first), strconv.Itoa(allBlocks))
	return err
}

func (s shell) stopWriter(ctx context.Context, node string, v *volume) error {
	_, err := s.run(ctx, node, `rm -f "$dir/$1.ticket"; [ ! -e "$dir/$1.log" ] || flock "$dir/$1.log" true`, v.ResourceName())
	return err
}

// stopAll ends every writer on a node, and whatever else holds a ticket.
const stopAll = `rm -f "$dir"/*.ticket
for log in "$dir"/*.log; do [ ! -e "$log" ] || flock "$log" true; done
`

// fill gives the start of a volume new random data, and returns its checksum.
func (s shell) fill(ctx context.Context, node string, v *volume) (string, error) {
	output, err := s.run(ctx, node, `mkdir -p "$dir"
dd if=/dev/urandom of="$dir/$1.fill" bs="$3" count=1 iflag=fullblock status=none
dd if="$dir/$1.fill" of="$2" bs=1M conv=fsync,notrunc,nocreat status=none
sha256sum <"$dir/$1.fill"
rm "$dir/$1.fill"`, v.ResourceName(), v.device, strconv.Itoa(fillBlocks*blockSize))
	sum, _, _ := strings.Cut(output, " ")
	return sum, err
}

// journal is what the writers of one volume have logged.
type journal struct {
	// synced has the checksum of each block whose write was acknowledged.
	synced map[int]string
	failed []string
}

// collectJournals ends the writers on these nodes, and returns their logs by resource.
func (s shell) collectJournals(ctx context.Context, nodes []string) (map[string]*journal, error) {
	journals := map[string]*journal{}
	for _, node := range nodes {
		output, err := s.run(ctx, node, stopAll+`for log in "$dir"/*.log; do [ ! -e "$log" ] || { echo "log ${log##*/}"; cat "$log"; echo; }; done`)
		if err == nil {
			err = readJournals(journals, node, output)
		}
		if err != nil {
			return nil, fmt.Errorf("collecting the writers' logs: %w", err)
		}
	}
	return journals, nil
}

func readJournals(journals map[string]*journal, node, output string) error {
	var current *journal
	for line := range strings.Lines(output) {
		// A reset can leave zeros where a line was being added.
		verb, rest, _ := strings.Cut(strings.Trim(line, "\x00\n"), " ")
		number, detail, _ := strings.Cut(rest, " ")
		switch block, err := strconv.Atoi(number); {
		case verb == "":
		case verb == "log":
			resource := strings.TrimSuffix(rest, ".log")
			if journals[resource] == nil {
				journals[resource] = &journal{synced: map[int]string{}}
			}
			current = journals[resource]
		case current != nil && err == nil && verb == "wrote" && current.synced[block] == "":
			current.synced[block] = detail
		case current != nil && err == nil && verb == "failed":
			current.failed = append(current.failed, fmt.Sprintf("block %d on %s: %s", block, node, detail))
		default:
			return fmt.Errorf("%s has the line %q, which is damaged or repeats a block", node, line)
		}
	}
	return nil
}
