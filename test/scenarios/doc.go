// Package scenarios has the specs of decant's behaviour, one situation each. They run the real reconcilers in the rig.
package scenarios
