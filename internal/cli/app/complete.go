package app

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/seq"
)

// CompleteFlag registers the completion of a flag's value.
func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag's name is mistyped
	}
}

// FirstArgument completes nothing after the first argument.
func FirstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeFrom offers nothing if the management cluster cannot be read.
func (a *App) completeFrom(cmd *cobra.Command, typed string, candidates func(*Scope) []string) ([]string, cobra.ShellCompDirective) {
	s, err := a.ReadScope(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	offered := seq.Filter(candidates(s), func(name string) bool { return plainName(name) && strings.HasPrefix(name, typed) })
	slices.Sort(offered)
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

// plainName reports whether a name is safe to hand to a shell.
func plainName(name string) bool {
	return name != "" && !strings.ContainsFunc(strings.ToLower(name), func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-_.", r)
	})
}

// CompleteClusters offers the Clusters, whatever --cluster says so far.
func (a *App) CompleteClusters(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	a.Cluster = ""
	return a.completeFrom(cmd, typed, func(s *Scope) []string { return Names(s.clusters) })
}

// CompletePolicies offers the policies.
func (a *App) CompletePolicies(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, typed, func(s *Scope) []string { return Names(s.Policies) })
}

// CompleteNodes offers the Nodes of Machines that are not named yet.
func (a *App) CompleteNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, typed, func(s *Scope) []string {
		var nodes []string
		for _, m := range s.ChosenMachines() {
			if !slices.Contains(args, m.NodeName()) {
				nodes = append(nodes, m.NodeName())
			}
		}
		return nodes
	})
}

// CompleteDeployments offers the MachineDeployments.
func (a *App) CompleteDeployments(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, typed, func(s *Scope) []string {
		var list clusterv1.MachineDeploymentList
		if s.Management.List(cmd.Context(), &list, client.InNamespace(s.Namespace)) != nil {
			return nil
		}
		var deployments []string
		for i := range list.Items {
			if s.Chosen(list.Items[i].Spec.ClusterName) {
				deployments = append(deployments, list.Items[i].Name)
			}
		}
		return deployments
	})
}
