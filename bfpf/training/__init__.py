"""What the training of every task shares: the Trainer loop, runs, cached stages, processes and adapters."""
