/* What a thread is working on, where the VM records it nowhere but in the thread's own variables.
 */
#ifndef DDR_HOTSPOT_THREADS_AT_HAND_H
#define DDR_HOTSPOT_THREADS_AT_HAND_H

#include "ddr/hotspot/threads/threads.h"

/* Appends the values of the thread's registers, and the words of its innermost C frames. */
void hotspot_words_at_hand(struct hotspot *hotspot, const struct hotspot_thread *thread,
                           struct address_list *words);

#endif
