# Snakemake reads this on every run, so that a killed run resumes with the same command.
# Its own lock would outlast a kill, so the Snakefile takes the operating system's instead.
rerun-incomplete: true
nolock: true
# A rule only hands its script to a forked process, so it needs no new Snakemake of its own.
force-use-threads: true
scheduler: greedy
