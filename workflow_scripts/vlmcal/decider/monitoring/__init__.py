"""What a log shows about the deciders that wrote it: figures over time, alarms and verdicts."""
