"""All of motir's SQL, by subject. `job_queue.JobQueueRepository` is the way in."""
