//! Several Envoys and control planes, on real PostgreSQL and Redis.

mod cluster;
mod ledger;
mod servers;
mod sharing;
mod survival;
