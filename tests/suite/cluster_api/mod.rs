//! Machines, node groups and live settings.
