#include "ddr/analysis/waits/libraries.h"

#define JUC "java.util.concurrent."
#define NIO "sun.nio.ch."
#define TOMCAT "org.apache.tomcat."
#define JETTY "org.eclipse.jetty."
#define HIKARI "com.zaxxer.hikari."
/* Tomcat has a copy of Commons Pool under another package. */
#define COMMONS_POOL "org.apache.*.pool2.impl.GenericObjectPool"

#define IDLE(frame, what, text)                                                                    \
    { .method = (frame), .kind = (what), .words = (text), .idleness = ALWAYS_IDLE }
#define PLAIN(frame, what, text, class_name)                                                       \
    { .method = (frame), .kind = (what), .words = (text), .subject = (class_name) }
#define TOLD(frame, what, text, class_name, better)                                                \
    {                                                                                              \
        .method = (frame), .kind = (what), .words = (text), .subject = (class_name),               \
        .template = (better)                                                                       \
    }
#define SOCKET(frame, action, class_name, peer, timeout_path)                                      \
    {                                                                                              \
        .method = (frame), .kind = WAIT_SOCKET, .words = action " a peer that is not known",       \
        .subject = (class_name), .template = action " " peer, .timeout = (timeout_path)            \
    }
#define ACCEPT(frame, class_name, port)                                                            \
    {                                                                                              \
        .method = (frame), .kind = WAIT_SOCKET, .words = "a client", .subject = (class_name),      \
        .template = "a client on " port, .idleness = ALWAYS_IDLE                                   \
    }
#define FILE_ACCESS(frame, action, class_name)                                                     \
    TOLD(frame, WAIT_FILE, action " a file, pipe or terminal", class_name, action " {path}")
#define BORROW(frame, called, class_name)                                                          \
    {                                                                                              \
        .method = (frame), .callee = (called), .kind = WAIT_CONNECTION,                            \
        .words = "a connection from a pool", .subject = (class_name)                               \
    }

#define READING "a read from"
#define WRITING "a write to"
#define CONNECTING "a connection to"

const struct wait_rule wait_rules[] = {
    IDLE("*.ThreadPoolExecutor.getTask|" JUC "ForkJoinPool.awaitWork|" JETTY
         "util.thread.QueuedThreadPool*.idleJobPoll|" JETTY "*$ReservedThread.reservedWait",
         WAIT_QUEUE, "a task"),
    {.method = JUC "ForkJoinPool.runWorker", /* JDK 11 */
     .callee = JUC "locks.LockSupport.park*",
     .kind = WAIT_QUEUE,
     .words = "a task",
     .idleness = ALWAYS_IDLE},
    {.method = "java.util.TimerThread.mainLoop|" JUC "DelayScheduler.loop",
     .callee = "java.lang.Object.wait*|*.Unsafe.park",
     .kind = WAIT_QUEUE,
     .words = "a scheduled task",
     .idleness = ALWAYS_IDLE},
    IDLE("java.lang.ref.ReferenceQueue.remove*|java.lang.ref.Reference.waitForReferencePendingList|"
         "java.lang.ref.Reference.tryHandlePending",
         WAIT_QUEUE, "references from the collector"),
    IDLE("java.lang.VirtualThread.takeVirtualThreadListToUnblock", WAIT_QUEUE,
         "virtual threads to unblock"),
    IDLE(NIO "SelectorImpl.lockAndDoSelect|" NIO "EPollPoller.poll|" NIO "EPollPort$*.poll|"
             "io.netty.channel.epoll.Native.epollWait*|sun.nio.fs.LinuxWatchService.poll",
         WAIT_SOCKET, "events from a selector"),
    IDLE("java.lang.ProcessHandleImpl.waitForProcessExit0|java.lang.UNIXProcess.waitForProcessExit",
         WAIT_PROCESS, "the end of a child process"),
    IDLE("org.apache.catalina.core.StandardServer.await|" JETTY "util.thread.QueuedThreadPool.join",
         WAIT_NOTIFICATION, "the server's shutdown"),

    BORROW(COMMONS_POOL ".borrowObject", "*.LinkedBlockingDeque.takeFirst|*Deque.pollFirst",
           COMMONS_POOL),
    BORROW(HIKARI "pool.HikariPool.getConnection", HIKARI "util.ConcurrentBag.borrow",
           HIKARI "pool.HikariPool"),
    BORROW(TOMCAT "jdbc.pool.ConnectionPool.borrowConnection", "*Queue.poll",
           TOMCAT "jdbc.pool.ConnectionPool"),

    /* Since JDK 13. */
    SOCKET(NIO "NioSocketImpl.*Read|" NIO "NioSocketImpl.read", READING, NIO "NioSocketImpl",
           "{address}:{port}", "timeout"),
    SOCKET(NIO "NioSocketImpl.implWrite|" NIO "NioSocketImpl.write", WRITING, NIO "NioSocketImpl",
           "{address}:{port}", NULL),
    SOCKET(NIO "NioSocketImpl.connect", CONNECTING, NIO "NioSocketImpl", "{address}:{port}", NULL),
    ACCEPT(NIO "NioSocketImpl.accept", NIO "NioSocketImpl", "port {localport}"),
    /* Until then. */
    SOCKET("java.net.SocketInputStream.read", READING, "java.net.SocketInputStream",
           "{impl.address}:{impl.port}", "impl.timeout"),
    SOCKET("java.net.SocketOutputStream.socketWrite", WRITING, "java.net.SocketOutputStream",
           "{impl.address}:{impl.port}", NULL),
    SOCKET("java.net.AbstractPlainSocketImpl.doConnect", CONNECTING, "java.net.SocketImpl",
           "{address}:{port}", NULL),
    ACCEPT("java.net.AbstractPlainSocketImpl.accept", "java.net.SocketImpl", "port {localport}"),

    SOCKET(NIO "SocketChannelImpl.*read|" NIO "SocketChannelImpl.*Read", READING,
           NIO "SocketChannelImpl", "{remoteAddress}", NULL),
    SOCKET(NIO "SocketChannelImpl.write|" NIO "SocketChannelImpl.*Write*", WRITING,
           NIO "SocketChannelImpl", "{remoteAddress}", NULL),
    SOCKET(NIO "SocketChannelImpl.connect|" NIO "SocketChannelImpl.*Connect", CONNECTING,
           NIO "SocketChannelImpl", "{remoteAddress}", NULL),
    ACCEPT(NIO "ServerSocketChannelImpl.*ccept", NIO "ServerSocketChannelImpl", "{localAddress}"),
    IDLE(NIO "DatagramChannelImpl.*eceive|java.net.*DatagramSocketImpl.receive", WAIT_SOCKET,
         "a datagram"),
    TOLD("java.net.InetAddress.getAddressesFromNameService", WAIT_SOCKET, "a DNS lookup",
         "java.lang.String", "a DNS lookup of {}"),
    SOCKET(TOMCAT "util.net.NioEndpoint$NioSocketWrapper.fillReadBuffer", READING,
           TOMCAT "util.net.SocketWrapperBase", "{socket.sc.remoteAddress}", NULL),
    SOCKET(TOMCAT "util.net.NioEndpoint$NioSocketWrapper.doWrite", WRITING,
           TOMCAT "util.net.SocketWrapperBase", "{socket.sc.remoteAddress}", NULL),
    SOCKET(JETTY "server.HttpInput.blockForContent", READING, JETTY "server.HttpInput",
           "{_channelState._channel._endPoint._channel.remoteAddress}", NULL),

    FILE_ACCESS("java.io.FileInputStream.read*", READING, "java.io.FileInputStream"),
    FILE_ACCESS("java.io.FileOutputStream.write*", WRITING, "java.io.FileOutputStream"),
    FILE_ACCESS("java.io.RandomAccessFile.read*", READING, "java.io.RandomAccessFile"),
    FILE_ACCESS("java.io.RandomAccessFile.write*", WRITING, "java.io.RandomAccessFile"),
    TOLD("java.io.File*Stream.open|java.io.RandomAccessFile.open", WAIT_FILE,
         "the opening of a file", "java.lang.String", "the opening of {}"),
    FILE_ACCESS(NIO "FileChannelImpl.read*|" NIO "FileChannelImpl.implRead", READING,
                NIO "FileChannelImpl"),
    FILE_ACCESS(NIO "FileChannelImpl.write*|" NIO "FileChannelImpl.implWrite", WRITING,
                NIO "FileChannelImpl"),
    FILE_ACCESS(NIO "FileChannelImpl.force", "a sync of", NIO "FileChannelImpl"),
    FILE_ACCESS(NIO "FileChannelImpl.lock", "a lock on", NIO "FileChannelImpl"),
    TOLD("java.lang.ProcessImpl.waitFor|java.lang.UNIXProcess.waitFor", WAIT_PROCESS,
         "the end of a child process", "java.lang.Process", "the end of process {pid}"),

    TOLD("java.lang.VirtualThread.joinNanos|java.lang.Thread.join", WAIT_JOIN,
         "the end of a thread", "java.lang.Thread", "the end of thread \"{name}\""),
    PLAIN(JUC "FutureTask.awaitDone", WAIT_FUTURE, "a FutureTask", JUC "FutureTask"),
    PLAIN(JUC "CompletableFuture.waitingGet|" JUC "CompletableFuture.timedGet", WAIT_FUTURE,
          "a CompletableFuture", JUC "CompletableFuture"),
    PLAIN(JUC "ForkJoinTask.*waitDone|" JUC "ForkJoinTask.internalWait|" JUC "ForkJoinTask.get",
          WAIT_FUTURE, "a ForkJoinTask", JUC "ForkJoinTask"),
    TOLD(JUC "CountDownLatch.await", WAIT_LATCH, "a CountDownLatch", JUC "CountDownLatch$Sync",
         "a CountDownLatch with a count of {state}"),
    TOLD(JUC "Semaphore.*cquire*", WAIT_SEMAPHORE, "a Semaphore", JUC "Semaphore$Sync",
         "a Semaphore with {state} permits left"),
    TOLD(JUC "CyclicBarrier.dowait", WAIT_BARRIER, "a CyclicBarrier", JUC "CyclicBarrier",
         "a CyclicBarrier that lacks {count} of {parties} parties"),
    PLAIN(JUC "Phaser.internalAwaitAdvance", WAIT_BARRIER, "a Phaser", JUC "Phaser"),
    PLAIN(JUC "locks.StampedLock.acquire*", WAIT_LOCK, "a StampedLock", JUC "locks.StampedLock"),
    PLAIN(JUC "*Queue.put|" JUC "*Queue.offer|" JUC "*Queue.transfer|" JUC "*Deque.put*|" JUC
              "*Deque.offer*",
          WAIT_QUEUE, "room in a queue", "java.util.AbstractQueue"),
    {.method = JUC "*Queue.take|" JUC "*Queue.poll|" JUC "*Deque.take*|" JUC "*Deque.poll*",
     .kind = WAIT_QUEUE,
     .words = "an item from a queue",
     .subject = "java.util.AbstractQueue",
     .idleness = IDLE_UNLESS_WORKING},
    PLAIN("java.lang.Thread.sleep*", WAIT_SLEEP, "the end of a sleep", NULL),
    {0},
};

const struct work_rule work_rules[] = {
    {"org.apache.catalina.connector.CoyoteAdapter.*", WORK_REQUEST, "org.apache.coyote.Request",
     "{methodMB|method} {uriMB}[?{queryMB}]"},
    {JETTY "server.HttpChannel.handle", WORK_REQUEST, JETTY "server.HttpChannel",
     "{_request._metaData._method} {_request._metaData._uri._path}"
     "[?{_request._metaData._uri._query}]"},
    {"sun.net.httpserver.ServerImpl$Exchange.run", WORK_REQUEST,
     "sun.net.httpserver.ServerImpl$Exchange", "{tx.method} {tx.uri.string}"},

    {"sun.net.www.protocol.http.HttpURLConnection.*", WORK_URL, "java.net.HttpURLConnection",
     "{method} {url.protocol}://{url.host}[:{url.port}]{url.file}"},
    {"jdk.internal.net.http.HttpClientImpl.send", WORK_URL, "java.net.http.HttpRequest",
     "{method} {uri.scheme}://{uri.host}[:{uri.port}]{uri.path}[?{uri.query}]"},

    {"org.h2.command.Command*.execute*", WORK_SQL, "org.h2.command.Command*", "{sql}"},
    {"org.postgresql.jdbc.Pg*Statement.execute*", WORK_SQL, "org.postgresql.core.CachedQuery",
     "{query.nativeQuery.nativeSql}"},
    {"org.postgresql.jdbc.Pg*Statement.execute*", WORK_SQL,
     "org.postgresql.jdbc.PgPreparedStatement", "{preparedQuery.query.nativeQuery.nativeSql}"},
    {"org.mariadb.jdbc.*.execute*", WORK_SQL, "org.mariadb.jdbc.*.Results", "{sql}"},
    {"org.mariadb.jdbc.*Statement.execute*", WORK_SQL, "org.mariadb.jdbc.*PreparedStatement",
     "{sql|sqlQuery}"},
    {"com.mysql.cj.jdbc.*PreparedStatement.execute*", WORK_SQL,
     "com.mysql.cj.jdbc.ClientPreparedStatement", "{query.originalSql}"},
    {"org.sqlite.*Statement.execute*", WORK_SQL, "org.sqlite.core.CoreStatement", "{sql}"},
    {"com.microsoft.sqlserver.jdbc.*Statement.*xecute*", WORK_SQL,
     "com.microsoft.sqlserver.jdbc.SQLServerPreparedStatement", "{userSQL}"},
    /* Any driver's java.sql.Statement, which takes the SQL as its first argument. */
    {"*Statement.execute|*Statement.executeQuery|*Statement.executeUpdate", WORK_SQL,
     "java.lang.String", "{}"},

    {JUC "CompletableFuture$Async*.run|" JUC "CompletableFuture$*.tryFire", WORK_TASK,
     JUC "CompletableFuture", NULL},
    {JUC "ForkJoinTask.doExec", WORK_TASK, JUC "ForkJoinTask", NULL},
    {0},
};

const struct stamp_rule request_stamps = {.milliseconds = "startTime|_request._timeStamp",
                                          .nanoseconds = "startTimeNanos"};

const struct thread_pool_rule thread_pool_rules[] = {
    {JUC "ThreadPoolExecutor.runWorker", JUC "ThreadPoolExecutor", NULL, "JDK", POOL_EXECUTOR,
     "maximumPoolSize", "workQueue"},
    {TOMCAT "util.threads.ThreadPoolExecutor.runWorker", TOMCAT "util.threads.ThreadPoolExecutor",
     NULL, "Tomcat", POOL_EXECUTOR, "maximumPoolSize", "workQueue"},
    {JUC "ForkJoinWorkerThread.run", NULL, "pool", "JDK", POOL_FORK_JOIN, NULL, NULL},
    {JETTY "util.thread.QueuedThreadPool$Runner.run", JETTY "util.thread.QueuedThreadPool$Runner",
     "this$0", "Jetty", POOL_OTHER, "_maxThreads", "_jobs._size.value|_jobs"},
    {0},
};

/* Each method's rows are kept as bits of a word. */
_Static_assert(COUNT_OF(wait_rules) <= 64 && COUNT_OF(work_rules) <= 32 &&
                   COUNT_OF(thread_pool_rules) <= 32,
               "widen struct method_rules");

#define COMMONS_POOL_FIELDS                                                                        \
    .class_name = COMMONS_POOL, .limit = "maxTotal", .closed = "closed", .entries = "allObjects",  \
    .state = "{state}", .busy_state = "ALLOCATED", .connection = "object",                         \
    .lent = {.milliseconds = "lastBorrowTime", .instant = "lastBorrowInstant"}

const struct connection_pool_rule connection_pool_rules[] = {
    {COMMONS_POOL_FIELDS, .library = "DBCP", .only_with = "factory.connectionFactory"},
    {COMMONS_POOL_FIELDS, .library = "Commons Pool"},
    {.class_name = HIKARI "pool.HikariPool",
     .library = "HikariCP",
     .name = "{poolName}",
     .limit = "config.maxPoolSize",
     .closed = "connectionBag.closed",
     .entries = "connectionBag.sharedList",
     .state = "{state}",
     .busy_state = "1",
     .connection = "connection",
     .lent = {.nanoseconds = "lastBorrowed"}, /* only a pool with metrics sets it */
     .returned = {.nanoseconds = "lastAccessed"}},
    {.class_name = TOMCAT "jdbc.pool.ConnectionPool",
     .library = "Tomcat JDBC",
     .name = "{poolProperties.name}",
     .limit = "poolProperties.maxActive",
     .closed = "closed",
     .entries = "busy",
     .unused = "idle",
     .connection = "connection",
     .lent = {.milliseconds = "timestamp"}},
    {0},
};

/* A wrapper that was closed has let go of the next one. A statement is followed to its connection,
 * and not to the statement that it wraps, which would outlast the closing. */
const char connection_wrapper_classes[] =
    "*Connection*|*Statement*|*.$Proxy*|" TOMCAT "jdbc.pool.JdbcInterceptor";
const char connection_wrapper_step[] = "connection|conn|delegate|h|next";

const char platform_methods[] = "java.*|jdk.*|sun.*|com.sun.*|openj9.*|com.ibm.oti.*";
const char library_methods[] =
    "*$$Lambda*|" TOMCAT "*|org.apache.commons.pool2.*|org.apache.commons.dbcp2.*|" HIKARI
    "*|org.h2.*|org.postgresql.*|org.mariadb.*|com.mysql.*|org.sqlite.*|com.microsoft.sqlserver.*";

const struct text_rule text_rules[] = {
    {"java.net.InetSocketAddress", "{holder.addr|holder.hostname}:{holder.port}"},
    {"java.net.UnixDomainSocketAddress", "{path.stringValue}"},
    {0},
};
