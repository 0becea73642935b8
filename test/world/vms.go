package world

import (
	"cmp"
	"slices"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	virtv1 "kubevirt.io/api/core/v1"
)

// KubeVirt says how KubeVirt is installed.
type KubeVirt struct {
	// EvictionStrategy is for the VMs that have none. Default LiveMigrate; KubeVirt's own default is None.
	EvictionStrategy virtv1.EvictionStrategy `json:"evictionStrategy,omitempty"`
	// InstallLater leaves out its CRDs and the VMs until they are asked for.
	InstallLater bool `json:"installLater,omitempty"`
}

// VirtualMachine is the KubeVirt VM default/NAME.
type VirtualMachine struct {
	Name string `json:"name"`
	// Node is where it runs at the start. A halted one has none.
	Node string `json:"node,omitempty"`
	// Disks name volumes that no pod uses. It can migrate only if all have the access SharedBlock.
	Disks []string `json:"disks,omitempty"`
	// RunStrategy defaults to Always.
	RunStrategy virtv1.VirtualMachineRunStrategy `json:"runStrategy,omitempty"`
	// SpecRunning expresses Always or Halted by the older field spec.running.
	SpecRunning bool `json:"specRunning,omitempty"`
	// Bare makes only a VMI, with no VM.
	Bare bool `json:"bare,omitempty"`
	// Strategy is the value of the label decant.cluster.x-k8s.io/maintain-mode-strategy.
	Strategy         string                  `json:"strategy,omitempty"`
	EvictionStrategy virtv1.EvictionStrategy `json:"evictionStrategy,omitempty"`
	NodeSelector     map[string]string       `json:"nodeSelector,omitempty"`
	// CDRom and ContainerDisk add such a disk, with which it can still migrate. With HostDevice it cannot.
	CDRom         bool `json:"cdRom,omitempty"`
	ContainerDisk bool `json:"containerDisk,omitempty"`
	HostDevice    bool `json:"hostDevice,omitempty"`
	// FailingMigrations is how many of its migrations fail before one succeeds.
	FailingMigrations int `json:"failingMigrations,omitempty"`
}

// VirtualMachine returns the VM of that name, or nil.
func (w *World) VirtualMachine(name string) *VirtualMachine {
	return find(w.VirtualMachines, func(vm *VirtualMachine) bool { return vm.Name == name })
}

// StartsWithKubeVirt reports whether KubeVirt is installed from the start.
func (w *World) StartsWithKubeVirt() bool {
	return w.KubeVirt != nil && !w.KubeVirt.InstallLater
}

func (w *World) setVMDefaults() {
	if len(w.VirtualMachines) > 0 {
		w.KubeVirt = cmp.Or(w.KubeVirt, &KubeVirt{})
	}
	if w.KubeVirt != nil {
		w.KubeVirt.EvictionStrategy = cmp.Or(w.KubeVirt.EvictionStrategy, virtv1.EvictionStrategyLiveMigrate)
	}
	for i := range w.VirtualMachines {
		vm := &w.VirtualMachines[i]
		vm.RunStrategy = cmp.Or(vm.RunStrategy, virtv1.RunStrategyAlways)
	}
}

func (c *validator) virtualMachines(path *field.Path) {
	if c.world.KubeVirt != nil {
		c.evictionStrategy(c.world.KubeVirt.EvictionStrategy, field.NewPath("kubeVirt", "evictionStrategy"))
	}
	names, taken := map[string]bool{}, map[string]bool{}
	for _, wl := range c.world.Workloads() {
		for _, v := range wl.Volumes {
			taken[v.Name] = true
		}
	}
	for i := range c.world.VirtualMachines {
		vm, path := &c.world.VirtualMachines[i], path.Index(i)
		c.name(vm.Name, path.Child("name"), names)
		c.runStrategy(vm, path)
		c.evictionStrategy(vm.EvictionStrategy, path.Child("evictionStrategy"))
		c.add(metav1validation.ValidateLabels(map[string]string{"strategy": vm.Strategy}, path.Child("strategy"))...)
		c.require(vm.FailingMigrations >= 0, path.Child("failingMigrations"), vm.FailingMigrations, "must not be negative")

		launcher := Workload{NodeSelector: vm.NodeSelector}
		for n, disk := range vm.Disks {
			switch v, path := c.world.Volume(disk), path.Child("disks").Index(n); {
			case v == nil || v.NoPV:
				c.add(field.Invalid(path, disk, "is not a volume with a PV"))
			case taken[disk]:
				c.add(field.Invalid(path, disk, "is already used by a pod or a VM"))
			default:
				taken[disk], launcher.Volumes = true, append(launcher.Volumes, v)
			}
		}
		c.vmNode(vm, launcher, path.Child("node"))
	}
}

func (c *validator) vmNode(vm *VirtualMachine, launcher Workload, path *field.Path) {
	switch pool := c.world.PoolOf(vm.Node); {
	case vm.RunStrategy == virtv1.RunStrategyHalted:
		c.require(vm.Node == "", path, vm.Node, "a halted VM runs nowhere")
	case pool == nil:
		c.add(field.Invalid(path, vm.Node, "is not a node of any pool"))
	case pool.NoSatellites && len(vm.Disks) > 0:
		c.add(field.Invalid(path, vm.Node, "has no satellite"))
	default:
		obstacle := c.obstacle(launcher, vm.Node)
		c.require(obstacle == "", path, vm.Node, obstacle)
	}
}

func (c *validator) runStrategy(vm *VirtualMachine, path *field.Path) {
	known := []virtv1.VirtualMachineRunStrategy{virtv1.RunStrategyAlways}
	if !vm.Bare {
		known = append(known, virtv1.RunStrategyHalted)
	}
	if !vm.Bare && !vm.SpecRunning {
		known = append(known, virtv1.RunStrategyRerunOnFailure, virtv1.RunStrategyManual, virtv1.RunStrategyOnce)
	}
	if !slices.Contains(known, vm.RunStrategy) {
		c.add(field.NotSupported(path.Child("runStrategy"), vm.RunStrategy, known))
	}
}

func (c *validator) evictionStrategy(strategy virtv1.EvictionStrategy, path *field.Path) {
	known := []virtv1.EvictionStrategy{
		virtv1.EvictionStrategyNone, virtv1.EvictionStrategyLiveMigrate, virtv1.EvictionStrategyLiveMigrateIfPossible, virtv1.EvictionStrategyExternal,
	}
	if strategy != "" && !slices.Contains(known, strategy) {
		c.add(field.NotSupported(path, strategy, known))
	}
}
