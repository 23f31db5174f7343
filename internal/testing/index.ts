// The test kit: real services on the real runtime and SQLite, with a simulated broker and clock.
export { type ServiceTest, testService } from './service-test.ts';
export { type Simulation, type SimulationOptions, simulate } from './simulation.ts';
