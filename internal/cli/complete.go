package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag's name is mistyped
	}
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeFrom offers nothing if the management cluster cannot be read.
func (a *app) completeFrom(cmd *cobra.Command, typed string, candidates func(*scope) []string) ([]string, cobra.ShellCompDirective) {
	s, err := a.readScope(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	offered := filter(candidates(s), func(name string) bool { return plainName(name) && strings.HasPrefix(name, typed) })
	slices.Sort(offered)
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

// plainName reports whether a name is safe to hand to a shell.
func plainName(name string) bool {
	return name != "" && !strings.ContainsFunc(strings.ToLower(name), func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-_.", r)
	})
}

func (a *app) completeClusters(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	a.cluster = ""
	return a.completeFrom(cmd, typed, func(s *scope) []string { return names(s.clusters) })
}

func (a *app) completePolicies(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, typed, func(s *scope) []string { return names(s.policies) })
}

func (a *app) completeNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, typed, func(s *scope) []string {
		var nodes []string
		for _, m := range s.chosenMachines() {
			if !slices.Contains(args, m.NodeName()) {
				nodes = append(nodes, m.NodeName())
			}
		}
		return nodes
	})
}

func (a *app) completeDeployments(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, typed, func(s *scope) []string {
		var list clusterv1.MachineDeploymentList
		if s.management.List(cmd.Context(), &list, client.InNamespace(s.namespace)) != nil {
			return nil
		}
		var deployments []string
		for i := range list.Items {
			if s.chosen(list.Items[i].Spec.ClusterName) {
				deployments = append(deployments, list.Items[i].Name)
			}
		}
		return deployments
	})
}
