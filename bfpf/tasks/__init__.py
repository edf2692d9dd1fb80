"""What a user does with a model of some targets: train it, predict, evaluate, review and prune."""
