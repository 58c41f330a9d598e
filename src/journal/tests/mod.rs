mod faults;
mod on_disk;
mod simulated_disk;
