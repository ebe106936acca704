// Turns Ctrl-C and SIGTERM into a request to finish.
#pragma once

namespace stridefuzz {

void catch_interrupts();
bool interrupted();

}  // namespace stridefuzz
