# What is untrue in inquest's answers about a core of fixtures/busy: a line for each fault.
# The input is the array of all records; $truth is what the program reported.

def count_of($class): [.[] | select(.type == "class" and .class == $class) | .count] | add // 0;

def expect_count($class; $least; $most):
    count_of($class) | select(. < $least or . > $most) | "\(.) live \($class), not \($least)";

# The replaced cells that a running worker's registers, or its copy of the array, may still hold.
def cell_surplus: 2 * ($truth.cells + 32);

def count_faults:
    expect_count("Main$Kept"; $truth.kept; $truth.kept),
    expect_count("Runner$Anchor"; $truth.runners; $truth.runners),
    expect_count("Runner$Baton"; $truth.runners; $truth.runners),
    expect_count("Worker$Cell"; $truth.cells; $truth.cells + cell_surplus);

# A runner's own frames, outermost first, must be the start of this chain.
def chain: ["run", "first", "second", "third"];

def depth_of_traveller:
    capture("^traveller-(?<number>.*)").number | tonumber | if . % 8 == 1 then 121 else . % 4 + 1 end;

def stack_faults_of_runner:
    .[0].thread as $name
    | [.[].method // "?"] as $methods
    | [$methods | reverse[] | capture("^(Runner|Worker|Traveller|Reloader)\\.(?<name>run|first|second|third)$").name] as $own
    | ([$methods[] | select(. == "Traveller.descend")] | length) as $descents
    | ($name | depth_of_traveller // 0) as $depth
    | ($methods | any(. == "java.lang.Thread.yield")) as $yields
    | if $own == [] or $own != chain[:$own | length] then "\($name) has the frames \($own)"
      elif ($yields or $descents > 0) and $own != chain then "\($name) has only the frames \($own)"
      elif $descents > $depth or ($yields and $descents > 0 and $descents != $depth)
      then "\($name) has \($descents) frames of descend, not \($depth)"
      elif $methods[-1] | test("^(java.lang.Thread.run|jdk.internal.vm.Continuation.enter)$") | not
      then "\($name) begins in \($methods[-1])"
      else empty end;

def stack_faults:
    [.[] | select(.type == "frame" and (.thread // "" | test("^(worker-|traveller-|reloader$)")))]
    | group_by(.thread)
    | (length | select(. != $truth.runners) | "\(.) runners have a stack, not \($truth.runners)"),
      (.[] | stack_faults_of_runner);

def status_of($command): first(.[] | select(.type == "status" and (.command // "" | startswith($command))));

# A fault is as bad as the claim of the command that made it.
def judged($command; faults):
    (if [status_of($command).complete] == [true] then "wrong" else "partial" end) as $kind
    | faults | "\($kind): \(.)";

judged("!histo"; count_faults),
judged("!stack"; stack_faults),
judged("!deadlock"; .[] | select(.type | test("deadlock")) | "a deadlock is reported"),
([.[] | select(.type == "status" and (.complete | not)) | .error // empty, .warnings[]] | unique[] | "said: \(.)"),
judged("!verify"; .[] | select(.type == "damage") | "damage at \(.address): \(.problem)")
