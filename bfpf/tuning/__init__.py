"""The step `tune`: gradient steps on the prompt and the backbone, which is the paper's method."""
