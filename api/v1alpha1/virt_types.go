package v1alpha1

// MaintainModeStrategyLabel says what becomes of a KubeVirt VirtualMachine when its node is taken out of service.
const MaintainModeStrategyLabel = "decant.cluster.x-k8s.io/maintain-mode-strategy"

// Values of MaintainModeStrategyLabel.
const (
	// MigrateStrategy live-migrates the VM. It is the default.
	MigrateStrategy = "Migrate"
	// RestartAfterEnableStrategy stops the VM, and starts it elsewhere once the node has no VM left.
	RestartAfterEnableStrategy = "ShutdownAndRestartAfterEnable"
	// RestartAfterDisableStrategy stops the VM, and starts it when the node is back in service, or gone.
	RestartAfterDisableStrategy = "ShutdownAndRestartAfterDisable"
	// ShutdownStrategy stops the VM for good.
	ShutdownStrategy = "Shutdown"
)

// VirtualMachineSettings say how KubeVirt VMs leave a node.
type VirtualMachineSettings struct {
	// forceShutdown stops the VMs that cannot migrate, and starts them again afterwards. Without it they block.
	//
	// +optional
	ForceShutdown *bool `json:"forceShutdown,omitempty"`

	// migrateCDRomsAndContainerDisks says that this KubeVirt can migrate VMs that have such disks.
	//
	// +optional
	MigrateCDRomsAndContainerDisks *bool `json:"migrateCDRomsAndContainerDisks,omitempty"`

	// maxMigrationAttempts is how often a VM's migration may fail before the VM counts as unable to migrate. The default is 3.
	//
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=5
	MaxMigrationAttempts *int32 `json:"maxMigrationAttempts,omitempty"`
}

// VirtualMachineState is how far one VM has come.
type VirtualMachineState string

// The states of a VM.
const (
	VirtualMachineWaiting   VirtualMachineState = "Waiting"
	VirtualMachineBlocked   VirtualMachineState = "Blocked"
	VirtualMachineMigrating VirtualMachineState = "Migrating"
	VirtualMachineMigrated  VirtualMachineState = "Migrated"
	VirtualMachineStopping  VirtualMachineState = "Stopping"
	VirtualMachineStopped   VirtualMachineState = "Stopped"
)

// VirtualMachineStatus reports on one VM.
type VirtualMachineStatus struct {
	// name is NAMESPACE/NAME.
	Name string `json:"name"`

	// state is Waiting, Blocked, Migrating, Migrated, Stopping or Stopped.
	State VirtualMachineState `json:"state"`

	// message says what is planned for the VM, or what it waits for.
	//
	// +optional
	Message string `json:"message,omitempty"`
}
