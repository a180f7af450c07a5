"""Starts several ranks on this machine."""


def mpirun(ranks):
    """The start of the command."""
    options = "--allow-run-as-root --oversubscribe --bind-to none"
    # Shared memory alone, by plain copies, which containers allow.
    transport = "--mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none"
    return ["mpirun", *options.split(), *transport.split(), "-n", str(ranks)]
