"""The door to the compiled loops of the online learners and the neural network."""

from fastsvm._engine import network, online

Loss, Schedule, Update = online.Loss, online.Schedule, online.Update
EpochLoop, permutation, zero_table = online.EpochLoop, online.permutation, online.zero_table
Activation, Method = network.Activation, network.Method
Network, Trainer = network.Network, network.Trainer
