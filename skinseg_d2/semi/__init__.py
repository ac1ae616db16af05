"""A student learns from unlabelled photos here, through a hook, a method and a teacher."""
