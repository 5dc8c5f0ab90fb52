/* For libraries that matter only for their name or their dependencies. */
typedef int nothing;
