"""Results that are kept with their autograd graphs: where they are, which lines put them there, and the fix."""
