"""The default learners of logs whose contexts are features. ``docs/features.md`` describes them."""
