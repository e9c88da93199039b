"""The parts of the crash test report that both modalities share."""
