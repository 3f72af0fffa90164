"""From a list of samples to a batch: `structure` takes nests apart, and `arrays` stacks leaves."""
